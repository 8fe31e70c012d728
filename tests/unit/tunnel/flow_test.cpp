// The timers, and the rules for closing, one at a time.
#include <gtest/gtest.h>

#include "fake_stream.h"

namespace gcmcrypt::tunnel {
namespace {

using namespace std::chrono_literals;

class Flows : public testing::Test {
 protected:
  void SetUp() override {
    client_.open(caller_.near, {}, now_);
    const Offer offer{{shared_credentials(), {.heartbeat_seconds = 10}}};
    client_.attach(std::make_unique<Link>(offer, wire_.near, memory_, now_), now_);
    const Services services = one_service({shared_credentials(), {.heartbeat_seconds = 3}});
    server_.attach(std::make_unique<Link>(services, wire_.far, memory_, now_), now_);
    run_for(0s);
    ASSERT_TRUE(server_.is_open());
    server_.answer(target_.near, now_);
    run_for(0s);
    ASSERT_TRUE(client_.is_ready());
  }

  void run_for(Duration duration) {
    const Time until = now_ + duration;
    for (;;) {
      for (StreamPair* pair : std::array<StreamPair*, 3>{&wire_, &caller_, &target_}) {
        if (pair != frozen_) pair->forth.arrive();
        if (pair != frozen_) pair->back.arrive();
      }
      if (step(client_, wire_.near, caller_.near) || step(server_, wire_.far, target_.near)) continue;
      if (now_ == until) return;
      now_ = std::min({until, client_.deadline(), server_.deadline()});
    }
  }

  bool step(Flow& flow, const FakeStream& wire, const FakeStream& application) const {
    const Events events = ready_events(flow, wire, application);
    const bool due = any(events) || now_ >= flow.deadline();
    if (due) flow.advance(events, now_);
    return due;
  }

  static void send(StreamPair& application, size_t size) {
    application.back.written.resize(application.back.written.size() + size);
  }

  // The target sends and ends, into a caller that has ended and takes only 10 bytes for now.
  void stall_after_both_ends() {
    caller_.forth.capacity = 10;
    caller_.far.shut_down();
    run_for(0s);
    send(target_, 1000);
    target_.far.shut_down();
    run_for(0s);
  }

  void expect_whole_delivery_an_hour_later() {
    run_for(1h);
    ASSERT_FALSE(caller_.near.closed);
    caller_.forth.capacity = SIZE_MAX;
    run_for(1s);
    EXPECT_EQ(caller_.forth.written.size(), 1000U);
    EXPECT_TRUE(caller_.forth.has_ended() && !caller_.forth.was_reset);
    EXPECT_TRUE(client_.is_finished());
  }

  ThreadMemory memory_;
  WirePair wire_;
  StreamPair caller_;
  StreamPair target_;
  StreamPair* frozen_ = nullptr;
  Flow client_{memory_};
  Flow server_{memory_};
  Time now_{};
};

TEST_F(Flows, EachPingsAsOftenAsTheOtherAsked) {
  const size_t up = wire_.forth.written.size();
  const size_t down = wire_.back.written.size();
  run_for(30s);
  EXPECT_EQ(wire_.forth.written.size() - up, 10 * kFrameOverhead);
  EXPECT_EQ(wire_.back.written.size() - down, 3 * kFrameOverhead);
}

TEST_F(Flows, SilenceIsFourOfOnesOwnHeartbeats) {
  frozen_ = &wire_;
  run_for(12s - 1ms);
  EXPECT_FALSE(server_.has_failed());
  run_for(1ms);
  EXPECT_EQ(server_.outcome().cause, Cause::kSilence);
  EXPECT_TRUE(target_.forth.was_reset);
  run_for(kAbortGrace);
  EXPECT_TRUE(server_.is_finished());
}

TEST_F(Flows, PingsDoNotKeepAliveAFrameWithADamagedLength) {
  const size_t length = wire_.forth.written.size();
  send(caller_, 1);
  caller_.back.arrive();
  ASSERT_TRUE(step(client_, wire_.near, caller_.near));
  wire_.forth.written.at(length) ^= 0x80;
  run_for(12s);
  EXPECT_EQ(server_.outcome().cause, Cause::kSilence);
  EXPECT_TRUE(target_.forth.was_reset && caller_.forth.was_reset);
}

TEST_F(Flows, ARecordMayTakeManyHeartbeatsOnASlowWire) {
  send(caller_, kMaxBody);
  caller_.back.arrive();
  ASSERT_TRUE(step(client_, wire_.near, caller_.near));
  while (wire_.forth.in_flight() != 0) {
    wire_.forth.arrived += std::min<size_t>(100, wire_.forth.in_flight());
    server_.advance({.wire = {.read = true}}, now_ += 2s);
  }
  EXPECT_FALSE(server_.has_failed());
  EXPECT_EQ(target_.forth.written.size(), kMaxBody);
}

TEST_F(Flows, AnEndThatWasItselfStoppedReadsBeforeItJudges) {
  client_.advance({}, now_ + 3s);
  wire_.forth.arrive();
  server_.advance({}, now_ + 1h);
  EXPECT_FALSE(server_.has_failed());
}

TEST_F(Flows, SilenceRestartsWhenReadingResumes) {
  target_.forth.capacity = 1;
  send(caller_, 100);
  run_for(0s);
  frozen_ = &wire_;
  run_for(30s);
  target_.forth.capacity = SIZE_MAX;
  run_for(11s);
  EXPECT_FALSE(server_.has_failed());
  run_for(1s);
  EXPECT_EQ(server_.outcome().cause, Cause::kSilence);
}

TEST_F(Flows, ALastDoneThatTheWireWillNotTakeIsGivenUp) {
  caller_.far.shut_down();
  run_for(0s);
  wire_.forth.capacity = 0;
  target_.far.shut_down();
  run_for(0s);
  // Only the client runs on, since the server's close would tell it.
  ASSERT_EQ(client_.deadline(), now_ + 40s);
  client_.advance({}, now_ + 40s);
  client_.advance({}, now_ + 40s + kAbortGrace);
  EXPECT_TRUE(client_.is_finished());
  EXPECT_EQ(client_.outcome().cause, Cause::kSilence);
  EXPECT_TRUE(caller_.forth.has_ended() && !caller_.forth.was_reset);
}

TEST_F(Flows, NothingOnTheWireShortensDeliveryAfterBothEnds) {
  stall_after_both_ends();
  wire_.far.reset();
  expect_whole_delivery_an_hour_later();
  EXPECT_EQ(client_.outcome().cause, Cause::kWireLost);
}

TEST_F(Flows, AFailedWriteAfterOurEndReadsOnToThePeersEnd) {
  // Two records, so that the client stops reading with the second and END still on the wire.
  caller_.forth.capacity = 10;
  caller_.far.shut_down();
  send(target_, 500);
  run_for(0s);
  send(target_, 500);
  target_.far.shut_down();
  run_for(0s);
  wire_.far.reset();
  expect_whole_delivery_an_hour_later();
  EXPECT_TRUE(client_.has_failed());
}

TEST_F(Flows, AFailedWriteBeforeOurEndAbortsEvenUnderBackpressure) {
  caller_.forth.capacity = 10;
  send(target_, 1000);
  run_for(0s);
  wire_.far.reset();
  run_for(3s + kAbortGrace);
  EXPECT_EQ(client_.outcome().cause, Cause::kWireLost);
  EXPECT_TRUE(caller_.forth.was_reset);
}

TEST_F(Flows, AnAbortForwardsWhatItCanAndWaitsForTheSendQueue) {
  frozen_ = &caller_;
  send(target_, 500'000);
  target_.back.arrive();
  server_.abort(AbortReason::kShuttingDown, now_);
  run_for(1s);
  EXPECT_EQ(client_.outcome().reason, AbortReason::kShuttingDown);
  EXPECT_FALSE(caller_.near.closed);
  frozen_ = nullptr;
  run_for(100ms);
  EXPECT_EQ(caller_.forth.written.size(), 500'000U);
  EXPECT_TRUE(caller_.forth.was_reset);
  EXPECT_TRUE(client_.is_finished() && server_.is_finished());
}

TEST_F(Flows, AnEndOfInputAfterAFailedWriteIsNotAnEnd) {
  // So it looks once the write has consumed the reset.
  target_.forth.refuses_writes = true;
  send(caller_, 1);
  caller_.back.arrive();
  step(client_, wire_.near, caller_.near);
  wire_.forth.arrive();
  send(target_, 50);
  target_.back.arrive();
  target_.back.shut_down = true;
  server_.advance({.wire = {.read = true}}, now_);
  run_for(1s);
  EXPECT_EQ(caller_.forth.written.size(), 50U);
  EXPECT_TRUE(caller_.forth.was_reset);
}

TEST_F(Flows, AWholeStreamStaysOpenUntilItsReaderMakesRoom) {
  caller_.far.shut_down();
  run_for(0s);
  frozen_ = &caller_;
  send(target_, 1000);
  target_.far.shut_down();
  run_for(1h);
  EXPECT_TRUE(server_.is_finished() && !server_.has_failed());
  EXPECT_TRUE(caller_.near.whole && !caller_.near.closed);
  frozen_ = nullptr;
  run_for(1s);
  EXPECT_TRUE(client_.is_finished() && !client_.has_failed());
  EXPECT_TRUE(caller_.forth.has_ended() && !caller_.forth.was_reset);
}

TEST_F(Flows, AResetIsNoticedWhileTheApplicationIsNeitherReadNorWritten) {
  target_.forth.capacity = wire_.forth.capacity = 1000;
  send(caller_, 1'000'000);
  run_for(1s);
  caller_.far.reset();
  run_for(10s);
  EXPECT_EQ(client_.outcome().reason, AbortReason::kApplicationReset);
}

TEST_F(Flows, RevokingStopsBothDirectionsAtOnce) {
  target_.forth.capacity = 10;
  send(caller_, 1000);
  run_for(0s);
  send(target_, 1000);
  target_.back.arrive();
  target_.forth.capacity = SIZE_MAX;
  server_.abort(AbortReason::kKeyRevoked, now_);
  EXPECT_TRUE(target_.forth.was_reset);
  run_for(1s);
  EXPECT_EQ(target_.forth.written.size(), 10U);
  EXPECT_EQ(caller_.forth.written.size(), 0U);
  EXPECT_EQ(client_.outcome().reason, AbortReason::kKeyRevoked);
}

}  // namespace
}  // namespace gcmcrypt::tunnel
