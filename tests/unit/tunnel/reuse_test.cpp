// REUSE, rule by rule. The simulation mixes it with everything else.
#include "two_ends.h"

namespace gcmcrypt::tunnel {
namespace {

// The parameter is whether RESUME is agreed too.
class Reuse : public TwoEnds, public testing::WithParamInterface<bool> {
 protected:
  static Terms reusing() {
    Terms both = terms(PostQuantum::kOff);
    both.echo = both.reuse = true;
    both.resume_timeout = GetParam() ? 1min : 0min;
    return both;
  }

  void start() {
    call(reusing(), reusing());
    server_->answer(at_server_.near, now_);
    run_for(0s);
  }

  // Gives the link to a new flow, and the fixture a new application at that end.
  void succeed(std::unique_ptr<Flow>& flow, StreamPair& application) {
    ASSERT_TRUE(flow->has_spare() && flow->is_finished());
    ASSERT_EQ(describe(flow->outcome()), "closed cleanly");
    std::unique_ptr<Link> link = flow->take_spare();
    flow = std::make_unique<Flow>(memory_);
    flow->attach(std::move(link), now_);
    std::destroy_at(&application);
    std::construct_at(&application);
  }

  void close_and_keep() {
    expect_clean_end();
    succeed(client_, at_client_);
    succeed(server_, at_server_);
  }

  // The client ends its flow, while the server has yet to read its last record.
  void let_client_finish_first() {
    at_client_.far.shut_down();
    run_for(0s);
    at_server_.far.shut_down();
    while (!client_->has_spare()) ASSERT_TRUE(step_client() || step_server());
    ASSERT_FALSE(server_->has_spare());
  }
};

INSTANTIATE_TEST_SUITE_P(, Reuse, testing::Bool());

TEST_P(Reuse, ItNeedsBothEndsAndStandby) {
  for (bool Terms::*lacked : {&Terms::reuse, &Terms::standby}) {
    Terms lacking = reusing();
    lacking.*lacked = false;
    for (const auto& [client, server] : {std::pair(lacking, reusing()), std::pair(reusing(), lacking)}) {
      client_ = std::make_unique<Flow>(memory_);
      call(client, server);
      EXPECT_TRUE(server_->is_open());
      EXPECT_FALSE(client_->link()->features().reuse || server_->link()->features().reuse);
    }
  }
}

TEST_P(Reuse, EachFlowHasKeysOfItsOwnAndNumbersRunOn) {
  start();
  const SavedLink before = client_->link()->save();
  close_and_keep();
  const SavedLink after = client_->link()->save();
  EXPECT_TRUE(std::ranges::equal(after.sending->key, next_key(before.sending->key)));
  EXPECT_TRUE(std::ranges::equal(after.receiving->key, next_key(before.receiving->key)));
  EXPECT_GT(after.sending->number, before.sending->number);
  EXPECT_GT(after.receiving->number, before.receiving->number);
}

TEST_P(Reuse, TheNextFlowMayBeginInTheReadThatEndsTheLast) {
  start();
  ASSERT_NO_FATAL_FAILURE(let_client_finish_first());
  succeed(client_, at_client_);
  const Bytes request(kMaxKept, 'x');
  client_->open(at_client_.near, {}, now_);
  send(at_client_, request);
  while (step_client()) {
  }
  step_server();
  EXPECT_EQ(received(at_server_), "");
  succeed(server_, at_server_);
  ASSERT_TRUE(server_->wants_target());
  server_->answer(at_server_.near, now_);
  run_for(0s);
  EXPECT_EQ(at_server_.forth.written, request);
  expect_clean_end();
}

TEST_P(Reuse, AnAbortThatCrossesTheNextOpenAllowsARetry) {
  start();
  ASSERT_NO_FATAL_FAILURE(let_client_finish_first());
  StreamPair application;
  Flow next(memory_);
  next.open(application.near, {}, now_);
  next.attach(client_->take_spare(), now_, Retry::kIfSafe);
  ASSERT_TRUE(next.is_open());
  server_->abort(AbortReason::kShuttingDown, now_);
  wire_->back.arrive();
  next.advance({.wire = {.read = true}}, now_);
  EXPECT_TRUE(next.needs_link());
  EXPECT_TRUE(next.link()->outcome().is_peers(AbortReason::kRetired));
}

TEST_P(Reuse, AnAbortEndsTheWire) {
  start();
  client_->abort(AbortReason::kIdle, now_);
  run_for(1s);
  EXPECT_TRUE(server_->outcome().is_peers(AbortReason::kIdle));
  EXPECT_FALSE(client_->has_spare() || server_->has_spare());
  EXPECT_TRUE(wire_->near.closed && wire_->far.closed);
}

TEST_P(Reuse, ASpareTakesNoRecordOfTheFlowBefore) {
  start();
  close_and_keep();
  const std::unique_ptr<Link> peer = client_->release_link();
  GetParam() ? peer->send(RecordType::kAck, Ack().body()) : peer->send(RecordType::kDone);
  step_server();
  EXPECT_EQ(server_->outcome().cause, Cause::kProtocolError);
}

TEST_P(Reuse, HeartbeatsGoOnPastDoneAndAStalledEndThenAsksForASignOfLife) {
  at_server_.forth.capacity = 1;
  start();
  send(at_client_, as_bytes("stalled"));
  at_client_.far.shut_down();
  at_server_.far.shut_down();
  run_for(1s);
  ASSERT_TRUE(client_->save().state.sent_done);
  const size_t written = wire_->forth.written.size();
  run_for(5min);
  EXPECT_EQ(wire_->forth.written.size() - written, 20 * kFrameOverhead);
  EXPECT_FALSE(client_->has_spare() || server_->has_spare());

  at_server_.forth.capacity = SIZE_MAX;
  run_for(0s);
  EXPECT_EQ(received(at_server_), "stalled");
  succeed(client_, at_client_);
  succeed(server_, at_server_);
  // With RESUME it never stopped reading.
  EXPECT_EQ(server_->is_in_doubt(), !GetParam());
  run_for(0s);
  EXPECT_TRUE(server_->is_spare() && !server_->is_in_doubt());
}

TEST_P(Reuse, ASpareIsRetiredAfterTenMinutes) {
  start();
  close_and_keep();
  run_for(10min - 1ms - now_);
  EXPECT_TRUE(client_->is_spare() && server_->is_spare());
  run_for(11s);
  for (const Flow* flow : {client_.get(), server_.get()})
    EXPECT_TRUE(flow->is_finished() && flow->outcome().reason == AbortReason::kRetired);
}

TEST_P(Reuse, AFlowOutlastsTenMinutesButItsWireCarriesNoOther) {
  start();
  run_for(1h);
  expect_clean_end();
  for (Flow* flow : {client_.get(), server_.get()})
    EXPECT_EQ(flow->take_spare()->outcome().reason, AbortReason::kRetired);
}

}  // namespace
}  // namespace gcmcrypt::tunnel
