// A client and a server on a perfect wire, with a clock that the test moves.
#pragma once

#include <gtest/gtest.h>

#include "fake_stream.h"

namespace gcmcrypt::tunnel {

using namespace std::chrono_literals;

class TwoEnds : public testing::Test {
 protected:
  static Terms terms(PostQuantum post_quantum = PostQuantum::kPrefer) {
    return {shared_credentials(), {}, post_quantum, true};
  }
  static Terms reversed() { return {.credentials = shared_credentials(), .reverse = true}; }
  static void send(StreamPair& application, ByteView bytes) { append(application.back.written, bytes); }
  static std::string_view received(const StreamPair& application) {
    return as_text(application.forth.written);
  }

  // Each call makes a new wire and a new server.
  void dial(const Offer& offer, Services services, Retry retry = Retry::kNo) {
    server_ = std::make_unique<Flow>(memory_);
    wire_ = std::make_unique<WirePair>();
    client_->attach(std::make_unique<Link>(offer, wire_->near, memory_, now_), now_, retry);
    server_->attach(std::make_unique<Link>(std::move(services), wire_->far, memory_, now_), now_);
  }

  void call(const Terms& client, const Terms& server, Retry retry = Retry::kNo) {
    if (!client_->saves_application()) client_->open(at_client_.near, {}, now_);
    dial({client}, one_service(server), retry);
    run_for(0s);
  }

  void keep_spare(const Terms& client, const Terms& server) {
    dial({.terms = client, .spare = true}, one_service(server));
    run_for(0s);
    server_->grant_standby(now_);
    run_for(0s);
  }

  void run_for(Duration duration) {
    const Time until = now_ + duration;
    for (;;) {
      if (step_client() || step_server()) continue;
      if (now_ == until) return;
      now_ = std::min({until, client_->deadline(), server_->deadline()});
    }
  }

  bool step_client() { return step(*client_, wire_->near, at_client_.near); }
  bool step_server() { return step(*server_, wire_->far, at_server_.near); }

  void expect_clean_end() {
    at_client_.far.shut_down();
    at_server_.far.shut_down();
    run_for(1s);
    for (const Flow* flow : {client_.get(), server_.get()}) {
      EXPECT_TRUE(flow->is_finished());
      EXPECT_EQ(describe(flow->outcome()), "closed cleanly");
    }
  }

  ThreadMemory memory_;
  std::unique_ptr<WirePair> wire_ = std::make_unique<WirePair>();
  StreamPair at_client_;
  StreamPair at_server_;
  std::unique_ptr<Flow> client_ = std::make_unique<Flow>(memory_);
  std::unique_ptr<Flow> server_;
  bool wire_is_down_ = false;
  Time now_{};

 private:
  bool step(Flow& flow, FakeStream& wire, FakeStream& application) const {
    for (Pipe* pipe : {&application.in, &application.out}) pipe->arrive();
    if (!wire_is_down_) wire.in.arrive();
    const Events events = ready_events(flow, wire, application);
    const bool due = any(events) || now_ >= flow.deadline();
    if (due) flow.advance(events, now_);
    return due;
  }
};

}  // namespace gcmcrypt::tunnel
