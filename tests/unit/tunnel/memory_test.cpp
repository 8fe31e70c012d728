// What a connection holds when its peer or its application stalls.
#include "two_ends.h"

namespace gcmcrypt::tunnel {
namespace {

class Memory : public TwoEnds {
 protected:
  void SetUp() override {
    call(terms(), terms());
    server_->answer(at_server_.near, now_);
    run_for(0s);
  }
};

TEST_F(Memory, HalfAFrameAfterABurstHoldsItsOwnSize) {
  at_server_.forth.capacity = 1000;
  send(at_client_, Bytes(15 * kMaxBody));
  run_for(0s);
  ASSERT_GT(memory_.held(), kMaxBody / 2);
  at_server_.forth.capacity = SIZE_MAX;
  run_for(0s);
  EXPECT_EQ(memory_.held(), 0U);

  send(at_client_, Bytes(1000));
  step_client();
  wire_->forth.arrived += 100;
  server_->advance({.wire = {.read = true}}, now_);
  EXPECT_EQ(memory_.held(), 100U);
}

TEST_F(Memory, WhereMuchIsHeldAStalledReaderAddsOneFrameAtEachEnd) {
  Backlog others(memory_);
  others.append(Bytes(5 * kMiB));
  at_server_.forth.capacity = 200'000;
  wire_->forth.capacity = 3 * kMiB;
  send(at_client_, Bytes(6 * kMiB));
  run_for(0s);
  EXPECT_EQ(at_server_.forth.written.size(), 200'000U);
  EXPECT_LE(memory_.held() - 5 * kMiB, 2 * kMaxFrame);
}

}  // namespace
}  // namespace gcmcrypt::tunnel
