// ECHO, doubt and RESUME, one rule at a time.
#include "support/samples.h"
#include "two_ends.h"

namespace gcmcrypt::tunnel {
namespace {

class Doubt : public TwoEnds {
 protected:
  static Terms echoing() {
    Terms result = terms();
    result.echo = true;
    return result;
  }
};

TEST_F(Doubt, APongClearsItInARoundTrip) {
  keep_spare(echoing(), echoing());
  client_->doubt(now_);
  EXPECT_TRUE(client_->is_in_doubt());
  run_for(0s);
  EXPECT_FALSE(client_->is_in_doubt());
}

TEST_F(Doubt, AnOlderPeerIsNotAskedAndItsNextPingClearsIt) {
  keep_spare(echoing(), terms());
  client_->doubt(now_);
  run_for(15s - 1ms);
  EXPECT_TRUE(client_->is_in_doubt() && server_->is_spare());
  run_for(1ms);
  EXPECT_FALSE(client_->is_in_doubt());
}

TEST_F(Doubt, AnOverduePingRaisesIt) {
  keep_spare(echoing(), echoing());
  wire_is_down_ = true;
  run_for(18s - 1ms);
  EXPECT_FALSE(client_->is_in_doubt());
  run_for(1ms);
  EXPECT_TRUE(client_->is_in_doubt() && client_->is_spare());
}

TEST_F(Doubt, PingsThatWaitedThroughASleepAreNoEvidence) {
  keep_spare(echoing(), echoing());
  server_->advance({}, now_ + 15s);
  wire_->back.arrive();
  client_->advance({.wire = {.read = true}}, now_ + 10min);
  EXPECT_EQ(wire_->back.unread(), 0U);
  EXPECT_TRUE(client_->is_spare() && client_->is_in_doubt());
}

TEST_F(Doubt, AnOpenThatNothingAcknowledgesIsResetAndNotRetried) {
  for (const Terms& server : {echoing(), terms()}) {
    client_ = std::make_unique<Flow>(memory_);
    wire_is_down_ = false;
    keep_spare(echoing(), server);
    wire_is_down_ = true;
    std::unique_ptr<Link> spare = client_->release_link();
    client_ = std::make_unique<Flow>(memory_);
    client_->open(at_client_.near, {}, now_);
    client_->attach(std::move(spare), now_, Retry::kIfSafe);
    run_for(10s - 1ms);
    EXPECT_FALSE(client_->has_failed());
    run_for(1ms);
    EXPECT_EQ(client_->outcome().cause, Cause::kSilence);
    EXPECT_FALSE(client_->needs_link());
  }
}

TEST_F(Doubt, ASlowTargetIsNotADeadWire) {
  for (const Terms& server : {echoing(), terms()}) {
    client_ = std::make_unique<Flow>(memory_);
    call(echoing(), server);
    run_for(14s);
    EXPECT_FALSE(client_->has_failed());
  }
}

class Resume : public TwoEnds {
 protected:
  static Terms resuming(Duration timeout = 1h, uint8_t instance = 1) {
    Terms result = terms();
    result.resume_timeout = timeout;
    result.instance[0] = instance;
    return result;
  }

  void connect(const Terms& client = resuming(), const Terms& server = resuming()) {
    call(client, server);
    server_->answer(at_server_.near, now_);
    run_for(0s);
  }

  void cut() {
    wire_->forth.destroy();
    wire_->back.destroy();
    run_for(0s);
  }

  // A second wire, with a flow at each end that has no application.
  void shake_hands(const Terms& client = resuming(), const Terms& server = resuming()) {
    near_ = std::make_unique<Flow>(memory_);
    far_ = std::make_unique<Flow>(memory_);
    next_wire_ = std::make_unique<WirePair>();
    near_->attach(std::make_unique<Link>(Offer{client}, next_wire_->near, memory_, now_), now_);
    far_->attach(std::make_unique<Link>(one_service(server), next_wire_->far, memory_, now_), now_);
    far_reads();
    next_wire_->back.arrive();
    near_->advance({.wire = {.read = true}}, now_);
  }

  void far_reads() {
    next_wire_->forth.arrive();
    far_->advance({.wire = {.read = true}}, now_);
  }

  void ask() {
    shake_hands();
    ASSERT_TRUE(client_->can_resume_on(*near_->link()));
    client_->resume_on(near_->release_link(), now_);
    far_reads();
    ASSERT_NE(far_->resume_request(), nullptr);
  }

  void resume() {
    ASSERT_NO_FATAL_FAILURE(ask());
    ASSERT_TRUE(server_->can_resume_on(*far_->link()));
    server_->resume_on(far_->release_link(), now_);
    go_on();
  }

  // The asking flow takes the server's place.
  void answer_from_memory() {
    far_->answer_resume(finished_, now_);
    server_.swap(far_);
    go_on();
  }

  void go_on() {
    wire_.swap(next_wire_);
    wire_is_down_ = false;
    run_for(0s);
  }

  // The most that the client has in flight, in so many round trips of 40 ms.
  size_t widest_window(int trips) {
    wire_is_down_ = true;
    size_t most = 0;
    for (; trips > 0; --trips) {
      most = std::max(most, wire_->forth.in_flight());
      wire_->forth.arrive();
      run_for(20ms);
      wire_->back.arrive();
      run_for(20ms);
    }
    return most;
  }

  // Whether the server would take a RESUME that the test makes.
  bool accepts(const std::function<Bytes(ByteView hash)>& body, const Terms& client = resuming(),
               const Terms& server = resuming()) {
    shake_hands(client, server);
    const std::unique_ptr<Link> link = near_->release_link();
    link->begin_flow(RecordType::kResume, body(link->handshake_hash()));
    link->flush();
    far_reads();
    EXPECT_NE(far_->resume_request(), nullptr);
    return server_->can_resume_on(*far_->link());
  }

  // Replaces the client by its bare link, which sends whatever the test likes.
  std::unique_ptr<Link> take_over() {
    auto link = std::make_unique<Link>(*client_->save().link, nullptr, &wire_->near, memory_, now_);
    client_ = std::make_unique<Flow>(memory_);
    return link;
  }

  std::unique_ptr<WirePair> next_wire_;
  std::unique_ptr<Flow> near_;
  std::unique_ptr<Flow> far_;
  FinishedFlows finished_;
};

TEST_F(Resume, BothEndsMustWantItAndTheShorterTimeHolds) {
  shake_hands(resuming(90s, 1), resuming(1h, 2));
  EXPECT_EQ(near_->link()->resume_timeout(), 90s);
  EXPECT_EQ(far_->link()->resume_timeout(), 90s);
  EXPECT_EQ(near_->link()->parties().instance[0], 2);
  EXPECT_EQ(far_->link()->parties().instance[0], 1);
  shake_hands(resuming(1h), resuming(1500ms));
  EXPECT_EQ(near_->link()->resume_timeout(), 2s);
  shake_hands(resuming(), terms());
  EXPECT_TRUE(near_->link()->can_open() && !near_->link()->features().resume);
  shake_hands(terms(), resuming());
  EXPECT_TRUE(near_->link()->can_open() && !near_->link()->features().resume);
}

TEST_F(Resume, ARelayDoesNotAgreeToItWithASharedKey) {
  Terms agent = reversed();
  agent.resume_timeout = 1h;
  keep_spare(agent, agent);
  EXPECT_TRUE(client_->is_spare() && !client_->link()->features().resume);
}

TEST_F(Resume, WhatWasInFlightArrivesOnce) {
  connect();
  const Bytes request = test::Samples(1).bytes(300'000);
  send(at_client_, request);
  send(at_server_, as_bytes("reply"));
  step_client();
  step_server();
  cut();
  EXPECT_TRUE(client_->is_suspended() && server_->is_suspended() && client_->wants_new_link());
  run_for(59min);
  ASSERT_NO_FATAL_FAILURE(resume());
  EXPECT_FALSE(client_->is_suspended() || server_->is_suspended());
  expect_clean_end();
  EXPECT_TRUE(at_server_.forth.written == request);
  EXPECT_EQ(received(at_client_), "reply");
  EXPECT_EQ(client_->take_traffic().sent, request.size());
  EXPECT_EQ(client_->resumes() + server_->resumes(), 2U);
  EXPECT_FALSE(server_->remains());
}

TEST_F(Resume, AKeystrokeFindsADeadWireAndLifeKeepsIt) {
  connect();
  wire_is_down_ = true;
  send(at_client_, as_bytes("x"));
  run_for(3s - 1ms);
  EXPECT_FALSE(client_->wants_new_link());
  run_for(1ms);
  EXPECT_TRUE(client_->wants_new_link() && !client_->is_suspended());
  client_->give_up_resuming(now_, "another instance");
  wire_is_down_ = false;
  run_for(0s);
  EXPECT_FALSE(client_->wants_new_link());
  expect_clean_end();
}

TEST_F(Resume, SilenceSendsNoAbort) {
  connect();
  wire_is_down_ = true;
  run_for(10min);
  wire_is_down_ = false;
  EXPECT_TRUE(client_->is_suspended() && server_->is_suspended());
  ASSERT_NO_FATAL_FAILURE(resume());
  expect_clean_end();
}

TEST_F(Resume, AWireOf64KbitIsNeverInDoubt) {
  connect();
  wire_is_down_ = true;
  send(at_client_, Bytes(200'000));
  for (int tenth = 0; tenth < 300; ++tenth) {
    for (Pipe* pipe : {&wire_->forth, &wire_->back})
      pipe->arrived += std::min<size_t>(800, pipe->in_flight());
    run_for(100ms);
    ASSERT_FALSE(client_->is_in_doubt()) << tenth;
  }
  EXPECT_EQ(at_server_.forth.written.size(), 200'000U);
}

TEST_F(Resume, WhenTheTimeRunsOutBothApplicationsAreReset) {
  connect(resuming(1min));
  cut();
  run_for(1min - 1ms);
  EXPECT_FALSE(client_->has_failed() || server_->has_failed());
  run_for(1ms);
  EXPECT_EQ(client_->outcome().detail, "it was not resumed within 60 s");
  EXPECT_TRUE(client_->is_finished() && server_->is_finished());
  EXPECT_TRUE(at_client_.forth.was_reset && at_server_.forth.was_reset);
  EXPECT_FALSE(server_->remains());
}

TEST_F(Resume, TheAnswererDoesNotWaitUntilReadyIsAcknowledged) {
  call(resuming(), resuming());
  server_->answer(at_server_.near, now_);
  step_client();
  cut();
  EXPECT_TRUE(server_->is_finished() && at_server_.forth.was_reset);
  ASSERT_NO_FATAL_FAILURE(ask());
  answer_from_memory();
  EXPECT_EQ(client_->outcome().reason, AbortReason::kUnknownFlow);
  EXPECT_TRUE(client_->is_finished() && at_client_.forth.was_reset);
}

TEST_F(Resume, TheOpenerNeedsTheSameInstanceAndNoLessSecrecy) {
  connect();
  cut();
  shake_hands(resuming(), resuming(1h, 2));
  EXPECT_FALSE(client_->can_resume_on(*near_->link()));
  Terms classical = resuming();
  classical.post_quantum = PostQuantum::kOff;
  shake_hands(resuming(), classical);
  EXPECT_FALSE(client_->can_resume_on(*near_->link()));
  EXPECT_EQ(client_->resume_offer(classical)->terms.post_quantum, PostQuantum::kRequire);
  client_->give_up_resuming(now_, "the server has restarted");
  EXPECT_TRUE(client_->is_finished() && at_client_.forth.was_reset);
}

TEST_F(Resume, TheOfferNamesTheFlowsKeyEvenIfItIsNoLongerTheFirst) {
  connect();
  Credentials rotated{{TunnelKey(keys::SharedKey{Key(ByteView(Bytes(32, 1)).first<32>())})}};
  Terms later = resuming();
  later.credentials = std::make_shared<const Credentials>(rotated);
  EXPECT_FALSE(client_->resume_offer(later));
  rotated.keys.push_back(shared_credentials()->keys[0]);
  later.credentials = std::make_shared<const Credentials>(rotated);
  WirePair wire;
  EXPECT_EQ(Link(*client_->resume_offer(later), wire.near, memory_, now_).parties().key,
            client_->ticket()->parties.key);
}

TEST_F(Resume, OneThatIsForgedReplayedStaleOrAnothersLeavesTheFlowAlone) {
  connect();
  cut();
  ASSERT_NO_FATAL_FAILURE(resume());
  const Ticket ticket = *client_->ticket();
  Bytes recorded;
  const auto truly = [&](ByteView hash) { return recorded = ticket.resume(2, {}, hash); };
  ASSERT_TRUE(accepts(truly));

  EXPECT_FALSE(accepts([&](ByteView) { return recorded; })) << "replayed";
  EXPECT_FALSE(accepts([&](ByteView hash) { return ticket.resume(1, {}, hash); })) << "stale";
  Ticket guessed = ticket;
  guessed.secret[0] ^= 1;
  EXPECT_FALSE(accepts([&](ByteView hash) { return guessed.resume(99, {}, hash); })) << "forged";
  Terms other = resuming();
  other.post_quantum = PostQuantum::kOff;
  EXPECT_FALSE(accepts(truly, other)) << "not post-quantum";
  other = resuming();
  other.credentials = std::make_shared<const Credentials>(Credentials{shared_credentials()->keys, "other"});
  EXPECT_FALSE(accepts(truly, other, other)) << "another tunnel";
  other.credentials = std::make_shared<const Credentials>(
      Credentials{{TunnelKey(keys::SharedKey{Key(ByteView(Bytes(32, 1)).first<32>())})}});
  EXPECT_FALSE(accepts(truly, other, other)) << "another key";
  far_->answer_resume(finished_, now_);
  EXPECT_EQ(far_->outcome().reason, AbortReason::kUnknownFlow);

  EXPECT_TRUE(accepts(truly)) << "a false count must not lock the opener out";
  expect_clean_end();
}

TEST_F(Resume, AnAnswerWithoutTheSecretGetsNoData) {
  connect();
  cut();
  send(at_client_, as_bytes("secret"));
  ASSERT_NO_FATAL_FAILURE(ask());
  const std::unique_ptr<Link> impostor = far_->release_link();
  impostor->begin_flow(RecordType::kResumed, Ticket().resumed({}, impostor->handshake_hash()));
  impostor->flush();
  const size_t before = next_wire_->forth.written.size();
  go_on();
  EXPECT_EQ(client_->outcome().cause, Cause::kProtocolError);
  EXPECT_EQ(wire_->forth.written.size() - before, kFrameOverhead + 1) << "ABORT alone";
  EXPECT_TRUE(at_client_.forth.was_reset && !client_->wants_new_link());
}

TEST_F(Resume, ALinkThatIsRefusedDoesNotEndTheFlow) {
  connect();
  cut();
  for (const AbortReason reason :
       {AbortReason::kRetired, AbortReason::kOverloaded, AbortReason::kNotAuthorised}) {
    ASSERT_NO_FATAL_FAILURE(ask());
    far_->abort(reason, now_);
    go_on();
    EXPECT_TRUE(client_->wants_new_link() && !client_->has_failed());
  }
  ASSERT_NO_FATAL_FAILURE(resume());
  expect_clean_end();
}

TEST_F(Resume, AnOpenersAbortIsDeliveredByResuming) {
  connect();
  wire_is_down_ = true;
  at_client_.far.reset();
  run_for(10min);
  ASSERT_TRUE(client_->has_failed() && client_->wants_new_link());
  ASSERT_NO_FATAL_FAILURE(resume());
  EXPECT_EQ(describe(server_->outcome()), "aborted by the peer: application reset");
  EXPECT_TRUE(client_->is_finished() && server_->is_finished() && at_server_.forth.was_reset);
}

TEST_F(Resume, AnAnswerersAbortIsRemembered) {
  connect();
  cut();
  at_server_.far.reset();
  run_for(2s);
  ASSERT_TRUE(server_->remains());
  finished_.remember(*server_->remains());
  ASSERT_NO_FATAL_FAILURE(ask());
  answer_from_memory();
  EXPECT_EQ(describe(client_->outcome()), "aborted by the peer: application reset");
  EXPECT_TRUE(client_->is_finished() && server_->is_finished());
}

TEST_F(Resume, AnAbortForwardsMoreThanOneWindow) {
  connect();
  send(at_server_, Bytes(500'000));
  at_server_.back.arrive();
  server_->abort(AbortReason::kShuttingDown, now_);
  run_for(1s);
  EXPECT_EQ(at_client_.forth.written.size(), 500'000U);
  EXPECT_TRUE(at_client_.forth.was_reset && client_->is_finished() && server_->is_finished());
  EXPECT_FALSE(server_->remains());
}

TEST_F(Resume, ShutdownAndIdlenessEndAWaitingFlow) {
  Terms impatient = resuming();
  impatient.timeouts.idle = 1min;
  connect(resuming(), impatient);
  cut();
  client_->abort(AbortReason::kShuttingDown, now_);
  run_for(kAbortGrace);
  EXPECT_TRUE(client_->is_finished());
  run_for(1min);
  EXPECT_TRUE(server_->is_finished() && server_->outcome().reason == AbortReason::kIdle);
}

TEST_F(Resume, ARevokedFlowNeverResumes) {
  connect();
  cut();
  for (Flow* flow : {client_.get(), server_.get()}) {
    flow->abort(AbortReason::kKeyRevoked, now_);
    EXPECT_TRUE(flow->is_finished() && !flow->remains() && !flow->wants_new_link());
  }
}

TEST_F(Resume, AStalledReaderHoldsOneWindowAndStopsOnlyItsOwnDirection) {
  connect();
  at_server_.forth.capacity = 0;
  send(at_client_, Bytes(kMiB));
  send(at_server_, Bytes(3 * kMiB));
  run_for(1h);
  EXPECT_EQ(at_client_.forth.written.size(), 3 * kMiB);
  EXPECT_EQ(at_client_.back.taken, kLeastWindow);
  EXPECT_LE(memory_.held(), kLeastWindow + kLeastWindow / 4);
  at_server_.forth.capacity = SIZE_MAX;
  run_for(1s);
  EXPECT_EQ(at_server_.forth.written.size(), kMiB);
  EXPECT_EQ(memory_.held(), 0U) << "an idle flow holds no buffer";
}

TEST_F(Resume, TheWindowGrowsOnALongPathUpTo16MiB) {
  connect();
  send(at_client_, Bytes(56 * kMiB));
  const size_t most = widest_window(11);
  EXPECT_GT(most, 12 * kMiB);
  EXPECT_LT(most, kLargestWindow + 64 * kKiB);
}

TEST_F(Resume, TheGrantsOfIdleFlowsLeaveANewOneHalfOfItsSocketsRoom) {
  size_t idle = 0;
  memory_.grants().charge(idle, kLeastWindow + Budget::kSize);
  connect();
  at_server_.forth.capacity = 8 * kMiB;
  send(at_client_, Bytes(8 * kMiB));
  const size_t most = widest_window(8);
  EXPECT_GT(most, kMiB);
  EXPECT_LT(most, 4 * kMiB);
}

TEST_F(Resume, WithTheBudgetSpentAFlowStillMoves) {
  size_t others = 0;
  size_t others_kept = 0;
  memory_.grants().charge(others, kLeastWindow + Budget::kSize);
  memory_.kept().charge(others_kept, kLeastWindow + Budget::kSize);
  connect();
  send(at_client_, Bytes(kMiB));
  run_for(0s);
  EXPECT_EQ(at_server_.forth.written.size(), kMiB);
  EXPECT_EQ(memory_.kept().used(), Budget::kSize);
}

TEST_F(Resume, APeerThatNeverAcknowledgesHoldsOneWindow) {
  connect();
  const std::unique_ptr<Link> peer = take_over();
  send(at_server_, Bytes(17 * kMiB));
  run_for(1s);
  EXPECT_EQ(at_server_.back.taken, kLeastWindow);
  peer->send(RecordType::kAck, Ack{0, UINT64_MAX}.body());
  run_for(1s);
  EXPECT_EQ(at_server_.back.taken, kLargestWindow);
}

TEST_F(Resume, APeerThatAsksAndNeverReadsTakesNoMemory) {
  connect();
  const std::unique_ptr<Link> peer = take_over();
  wire_->back.capacity = 0;
  for (int i = 0; i < 60; ++i) {
    peer->send(RecordType::kPing, EchoToken{});
    peer->send(RecordType::kData, Bytes(1000));
    run_for(1ms);
  }
  EXPECT_FALSE(server_->has_failed());
  EXPECT_LT(memory_.held(), 100U);
}

class FalseRecords : public Resume, public testing::WithParamInterface<std::pair<RecordType, Bytes>> {};

TEST_P(FalseRecords, EndTheFlowForGood) {
  connect();
  send(at_server_, Bytes(10));
  at_server_.forth.capacity = 0;
  send(at_client_, Bytes(100));
  run_for(1s);
  take_over()->send(GetParam().first, GetParam().second);
  run_for(2 * kAbortGrace);
  EXPECT_EQ(server_->outcome().cause, Cause::kProtocolError);
  EXPECT_TRUE(server_->is_finished() && at_server_.forth.was_reset && !server_->remains());
}

INSTANTIATE_TEST_SUITE_P(Resume, FalseRecords,
                         testing::Values(std::pair(RecordType::kAck, Ack{11, kMiB}.body()),
                                         std::pair(RecordType::kAck, Ack{9, kMiB}.body()),
                                         std::pair(RecordType::kAck, Ack{10, kLeastWindow}.body()),
                                         std::pair(RecordType::kData, Bytes(kLeastWindow - 99)),
                                         std::pair(RecordType::kResume, Bytes(ResumeRequest::kSize)),
                                         std::pair(RecordType::kResumed, Bytes(kResumedSize))));

TEST(FinishedFlows, AreBoundedInNumberAndInTime) {
  FinishedFlows flows;
  FinishedFlow flow;
  flow.forget_at = 1h;
  flows.remember(flow);
  EXPECT_NE(flows.find({}, 1h - 1ms), nullptr);
  EXPECT_EQ(flows.find({}, 1h), nullptr);
  flow.ticket.id[0] = 1;
  for (size_t i = 0; i < FinishedFlows::kCapacity; ++i) flows.remember(flow);
  EXPECT_EQ(flows.find({}, {}), nullptr);
  EXPECT_EQ(flows.all().size(), FinishedFlows::kCapacity);
}

TEST(FinishedFlows, OneThatHasExpiredGoesEvenFromBehindOneThatHasNot) {
  FinishedFlows flows;
  FinishedFlow flow;
  for (const Time time : {Time(1h), Time(1min)}) {
    flow.forget_at = time;
    flows.remember(flow);
  }
  flows.forget_expired(1min);
  ASSERT_EQ(flows.all().size(), 1U);
  EXPECT_EQ(flows.all()[0].forget_at, 1h);
}

}  // namespace
}  // namespace gcmcrypt::tunnel
