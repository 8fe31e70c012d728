// Saving and restoring. tests/samples/state-v* hold a client's state and then its server's, as releases 1.1
// and 1.2 saved them at the moments that are set up below. The release after each must go on from them.
#include <fstream>

#include "base/error.h"
#include "daemon/upgrade/version_1.h"
#include "support/samples.h"
#include "tunnel/two_ends.h"

namespace gcmcrypt::tunnel {
namespace {

Bytes counting(size_t size) {
  Bytes bytes(size);
  for (size_t i = 0; i < size; ++i) bytes[i] = static_cast<uint8_t>(i % 251);
  return bytes;
}

// The parameter is the version of the frozen states, or 0 for those of today's code.
class Moments : public TwoEnds, public testing::WithParamInterface<int> {
 protected:
  // No bytes may be in flight on the wire, since they would belong to this run's keys.
  void hand_over(const std::string& name) {
    ASSERT_EQ(wire_->forth.taken + wire_->back.taken,
              wire_->forth.written.size() + wire_->back.written.size());
    std::ifstream file(SOURCE_DIR "/tests/samples/state-v" + std::to_string(GetParam()) + "/" + name +
                       ".hex");
    for (auto* flow : {&client_, &server_}) {
      const bool is_client = flow == &client_;
      SecretBytes state = encode((*flow)->save(), now_);
      if (GetParam() != 0) {
        std::string line;
        ASSERT_TRUE(std::getline(file, line));
        const Bytes frozen = test::from_hex(line);
        state = GetParam() == 1 ? daemon::version_1::convert_flow(frozen)
                                : SecretBytes(frozen.begin(), frozen.end());
      }
      Stream* wire = is_client ? &wire_->near : &wire_->far;
      Stream* application = is_client ? &at_client_.near : &at_server_.near;
      auto successor = std::make_unique<Flow>(memory_);
      successor->restore(decode<SavedFlow>(state, now_ + 1h), (*flow)->saves_wire() ? wire : nullptr,
                         (*flow)->saves_application() ? application : nullptr, {}, now_ + 1h);
      *flow = std::move(successor);
    }
    now_ += 1h;
    for (Pipe* pipe : {&wire_->forth, &wire_->back, &at_client_.forth, &at_server_.forth})
      pipe->capacity = SIZE_MAX;
  }

  // Lets so many more bytes through, and then none.
  void let_through(Pipe& pipe, size_t size) {
    pipe.capacity = size;
    if (&pipe == &wire_->forth ? !step_client() : !step_server()) ADD_FAILURE() << "nothing to send";
    pipe.capacity = 0;
    run_for(0s);
  }
};

TEST_P(Moments, StreamingWithBacklogsAndHalfAFrameAtARekey) {
  call(terms(), terms());
  server_->answer(at_server_.near, now_);
  // OPEN was record 0.
  const Bytes request = counting(kRekeyInterval - 2 + 300);
  for (size_t i = 0; i < kRekeyInterval - 2; ++i) {
    send(at_client_, {&request[i], 1});
    run_for(0s);
  }
  send(at_client_, ByteView(request).last(300));
  let_through(wire_->forth, 100);
  at_client_.forth.capacity = 10;
  send(at_server_, counting(200));
  at_server_.far.shut_down();
  step_server();
  step_server();
  run_for(0s);
  ASSERT_NO_FATAL_FAILURE(hand_over("streaming"));
  expect_clean_end();
  EXPECT_TRUE(at_server_.forth.written == request);
  EXPECT_EQ(at_client_.forth.written, counting(200));
  EXPECT_EQ(client_->take_traffic().sent, request.size());
}

TEST_P(Moments, AServerThatAwaitsTheRestOfKey) {
  client_->open(at_client_.near, {}, now_);
  dial({terms()}, one_service(terms()));
  step_server();
  let_through(wire_->forth, 500);
  ASSERT_NO_FATAL_FAILURE(hand_over("hybrid"));
  run_for(0s);
  ASSERT_TRUE(server_->wants_target() && server_->link()->features().hybrid);
  server_->answer(at_server_.near, now_);
  expect_clean_end();
}

TEST_P(Moments, AnAgentsSpare) {
  keep_spare(reversed(), reversed());
  ASSERT_NO_FATAL_FAILURE(hand_over("spare"));
  run_for(1h);
  send(at_server_, as_bytes("request"));
  server_->open(at_server_.near, {}, now_);
  run_for(0s);
  client_->answer(at_client_.near, now_);
  expect_clean_end();
  EXPECT_EQ(received(at_client_), "request");
}

TEST_P(Moments, KeptPlaintextAndATargetThatIsBeingDialled) {
  send(at_client_, as_bytes("request"));
  at_client_.far.shut_down();
  at_client_.back.arrive();
  client_->open(at_client_.near, {}, now_);
  dial({terms()}, one_service(terms()), Retry::kIfSafe);
  step_server();
  while (step_client()) {
  }
  run_for(0s);
  ASSERT_NO_FATAL_FAILURE(hand_over("opening"));
  ASSERT_TRUE(server_->wants_target());
  server_->abort(AbortReason::kTargetUnreachable, now_);
  run_for(0s);
  call(terms(), terms());
  EXPECT_TRUE(client_->has_sent_end());
  server_->answer(at_server_.near, now_);
  expect_clean_end();
  EXPECT_EQ(received(at_server_), "request");
}

INSTANTIATE_TEST_SUITE_P(FlowStates, Moments, testing::Values(0, 1, 2), testing::PrintToStringParamName());

// Those that version 1 does not have.
class LaterMoments : public Moments {
 protected:
  static Terms lasting() {
    Terms both = terms();
    both.resume_timeout = 1min;
    both.reuse = true;
    return both;
  }

  void SetUp() override {
    call(lasting(), lasting());
    server_->answer(at_server_.near, now_);
    run_for(0s);
  }
};

TEST_P(LaterMoments, AFlowWhoseWireWasLostWithItsData) {
  send(at_client_, as_bytes("request"));
  step_client();
  wire_->forth.destroy();
  wire_->back.destroy();
  run_for(0s);
  ASSERT_NO_FATAL_FAILURE(hand_over("suspended"));

  auto client = std::exchange(client_, std::make_unique<Flow>(memory_));
  auto server = std::move(server_);
  dial({lasting()}, one_service(lasting()));
  step_server();
  step_client();
  client->resume_on(client_->release_link(), now_);
  client_ = std::move(client);
  step_server();
  ASSERT_TRUE(server->can_resume_on(*server_->link()));
  server->resume_on(server_->release_link(), now_);
  server_ = std::move(server);
  expect_clean_end();
  EXPECT_EQ(received(at_server_), "request");
}

TEST_P(LaterMoments, AWireThatWillBeReusedBetweenItsDones) {
  at_client_.forth.capacity = 1;
  send(at_server_, as_bytes("reply"));
  for (StreamPair* application : {&at_client_, &at_server_}) application->far.shut_down();
  run_for(1s);
  ASSERT_TRUE(server_->save().state.sent_done && !client_->save().state.sent_done);
  ASSERT_NO_FATAL_FAILURE(hand_over("reused"));
  expect_clean_end();
  EXPECT_EQ(received(at_client_), "reply");
  EXPECT_TRUE(client_->has_spare() && server_->has_spare());
}

INSTANTIATE_TEST_SUITE_P(FlowStates, LaterMoments, testing::Values(0, 2), testing::PrintToStringParamName());

using FlowStates = TwoEnds;

TEST_F(FlowStates, AClientThatWasShakingHandsNeedsAnotherLink) {
  client_->open(at_client_.near, {}, now_);
  dial({terms()}, one_service(terms()));
  EXPECT_FALSE(client_->saves_wire());
  Flow successor(memory_);
  successor.restore(saved(*client_, now_), nullptr, &at_client_.near, {}, now_);
  EXPECT_TRUE(successor.needs_link());
}

TEST_F(FlowStates, OneThatIsCutPaddedLaterOrOfOtherStreamsIsRefused) {
  call(terms(), terms());
  const auto refusal = [&](ByteView state, Stream* wire, Stream* application) -> std::string {
    try {
      Flow(memory_).restore(decode<SavedFlow>(state, now_), wire, application, {}, now_);
    } catch (const Error& error) {
      return error.what();
    }
    return "none";
  };
  SecretBytes state = encode(client_->save(), now_);
  const std::string damaged = "the saved state is damaged";
  ASSERT_EQ(refusal(state, &wire_->near, &at_client_.near), "none");
  EXPECT_EQ(refusal(state, nullptr, &at_client_.near), damaged);
  EXPECT_EQ(refusal(state, &wire_->near, nullptr), damaged);
  for (size_t size = 0; size < state.size(); ++size)
    EXPECT_EQ(refusal(ByteView(state).first(size), &wire_->near, &at_client_.near), damaged) << size;
  state.push_back(0);
  EXPECT_EQ(refusal(state, &wire_->near, &at_client_.near), damaged);
  ++state[0];
  EXPECT_EQ(refusal(state, &wire_->near, &at_client_.near), "the saved state is of a later version");
}

struct Older {
  int kept = 0;
  std::string dropped;
};
struct Newer {
  int added = 7;
  int kept = 0;
};
void fields(Archive& field, Older& older) {
  field("kept", older.kept);
  field("dropped", older.dropped);
}
void fields(Archive& field, Newer& newer) {
  field("added", newer.added);
  field("kept", newer.kept);
}

TEST(Archive, AMissingFieldKeepsItsDefaultAndAnUnknownOneIsIgnored) {
  const auto newer = decode<Newer>(encode(Older{-1, "text"}));
  EXPECT_EQ(newer.added, 7);
  EXPECT_EQ(newer.kept, -1);
}

}  // namespace
}  // namespace gcmcrypt::tunnel
