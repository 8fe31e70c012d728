// What a tunnel counts. All threads share it, and it lasts across reloads.
#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "tunnel/session.h"

namespace gcmcrypt::daemon {

using Counter = std::atomic<uint64_t>;

class Histogram {
 public:
  static constexpr auto kBounds =
      std::to_array<std::pair<std::string_view, double>>({{"0.0005", 0.0005},
                                                          {"0.001", 0.001},
                                                          {"0.0025", 0.0025},
                                                          {"0.005", 0.005},
                                                          {"0.01", 0.01},
                                                          {"0.025", 0.025},
                                                          {"0.05", 0.05},
                                                          {"0.1", 0.1},
                                                          {"0.25", 0.25},
                                                          {"0.5", 0.5},
                                                          {"1", 1},
                                                          {"2.5", 2.5},
                                                          {"5", 5},
                                                          {"10", 10},
                                                          {"+Inf", std::numeric_limits<double>::infinity()}});

  void observe(std::chrono::nanoseconds duration);
  // Of this bucket alone.
  uint64_t count(size_t bucket) const { return counts_[bucket]; }
  double sum_in_seconds() const { return static_cast<double>(microseconds_) / 1e6; }

 private:
  std::array<Counter, kBounds.size()> counts_{};
  Counter microseconds_ = 0;
};

// Where to find a connection.
struct ConnectionId {
  uint64_t serial;  // rises with time
  size_t worker;
};

// The connections that have not been admitted yet. The data path never takes its lock.
class Handshakes {
 public:
  void add(ConnectionId id);
  void remove(ConnectionId id);
  // Takes out the oldest, if there are more than `limit`.
  std::optional<ConnectionId> take_oldest_over(size_t limit);
  size_t size() const;

 private:
  mutable std::mutex mutex_;
  std::map<uint64_t, size_t> workers_;
};

class TunnelState {
 public:
  explicit TunnelState(size_t workers) : traffic_(workers) {}

  // Places count against max_connections.
  bool take_place(size_t limit);
  void free_place() { --places_; }

  void add_traffic(size_t worker, tunnel::Traffic traffic);
  tunnel::Traffic traffic() const;
  void count_failure(const tunnel::Outcome& outcome);

  Handshakes handshakes;
  Histogram handshake_duration;
  Counter active = 0;
  Counter total = 0;
  Counter target_failures = 0;
  std::array<Counter, tunnel::kCauses> causes{};
  std::array<Counter, tunnel::kAbortReasons> abort_reasons{};

 private:
  // A cache line for each worker, which is its only writer.
  struct alignas(64) WorkerTraffic {
    Counter sent = 0;
    Counter received = 0;
  };

  Counter places_ = 0;
  std::vector<WorkerTraffic> traffic_;
};

}  // namespace gcmcrypt::daemon
