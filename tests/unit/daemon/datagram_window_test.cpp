// How much of a UDP tunnel's traffic is let onto a simulated path.
#include <gtest/gtest.h>

#include <deque>

#include "daemon/datagrams/framing.h"

namespace gcmcrypt::daemon {
namespace {

using namespace std::chrono_literals;
using tunnel::Duration;
using tunnel::Time;

// A sender that always has datagrams, and a bottleneck whose buffer has no end.
class FloodedPath {
 public:
  struct Result {
    double share = 0;  // of the path's rate that was used
    Duration longest_queue{};
  };

  FloodedPath() {
    Bytes hello;
    append_frame(hello, {0, tunnel::InstanceId()});
    hear(hello);
  }

  // Lets it settle for ten seconds, and then measures for ten.
  Result run(double bytes_per_ms, Duration round_trip) {
    Result result;
    for (int step = 0; step < 20'000; ++step, now_ += 1ms) {
      if (step == 10'000) result = {};
      const auto now = static_cast<double>(now_.count());
      for (; !acks_.empty() && acks_.front().first <= now_; acks_.pop_front()) {
        Bytes ack;
        append_frame(ack, {0, big_endian(acks_.front().second)});
        hear(ack);
      }
      while (const size_t room = framing_.room(now_)) {
        const size_t size = framing_.has_sent() ? std::min<size_t>((room + 999) / 1000 * 1000, 65'000) : 26;
        framing_.note_sent(size, now_);
        free_at_ = std::max(free_at_, now) + static_cast<double>(size) / bytes_per_ms;
        acks_.emplace_back(Time(static_cast<int64_t>(free_at_)) + round_trip, sent_ += size);
        result.share += static_cast<double>(size) / bytes_per_ms / 10'000;
      }
      result.longest_queue = std::max(result.longest_queue, Duration(static_cast<int64_t>(free_at_ - now)));
    }
    return result;
  }

 private:
  void hear(ByteView bytes) {
    std::vector<Datagram> none;
    EXPECT_EQ(framing_.receive(bytes, now_, none), "");
  }

  Framing framing_;
  Time now_{};
  double free_at_ = 0;
  uint64_t sent_ = 0;
  std::deque<std::pair<Time, uint64_t>> acks_;
};

TEST(DatagramWindow, FillsAnyPathWithoutALongQueue) {
  for (const double bytes_per_ms : {125., 1250., 12'500.}) {
    for (const Duration round_trip : {1ms, 40ms, 300ms}) {
      SCOPED_TRACE(std::to_string(bytes_per_ms) + " bytes a ms, " + std::to_string(round_trip.count()) +
                   " ms");
      const auto [share, longest_queue] = FloodedPath().run(bytes_per_ms, round_trip);
      EXPECT_GT(share, 0.9);
      EXPECT_LT(longest_queue.count(), 200);
    }
  }
}

TEST(DatagramWindow, FollowsAPathThatChanges) {
  FloodedPath path;
  for (const auto& [bytes_per_ms, round_trip] :
       {std::pair(2500., 10ms), std::pair(125., 10ms), std::pair(1250., 300ms)}) {
    SCOPED_TRACE(std::to_string(bytes_per_ms) + " bytes a ms, " + std::to_string(round_trip.count()) + " ms");
    const auto [share, longest_queue] = path.run(bytes_per_ms, round_trip);
    EXPECT_GT(share, 0.9);
    EXPECT_LT(longest_queue.count(), 200);
  }
}

}  // namespace
}  // namespace gcmcrypt::daemon
