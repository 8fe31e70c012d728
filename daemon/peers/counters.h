// What a tunnel counts, for `status` and the metrics. All threads share it.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <utility>

#include "tunnel/flow.h"

namespace gcmcrypt::daemon {

using Counter = std::atomic<uint64_t>;

// Counts as one for as long as it lives.
class Tally {
 public:
  Tally() = default;
  explicit Tally(Counter& counter) : counter_(&counter) { ++counter; }
  Tally(Tally&& other) noexcept : counter_(std::exchange(other.counter_, nullptr)) {}
  Tally& operator=(Tally other) noexcept {
    std::swap(counter_, other.counter_);
    return *this;
  }
  ~Tally() {
    if (counter_ != nullptr) --*counter_;
  }

  explicit operator bool() const { return counter_ != nullptr; }

 private:
  Counter* counter_ = nullptr;
};

struct Histogram {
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

  std::array<Counter, kBounds.size()> counts{};  // each of its bucket alone
  Counter microseconds = 0;
};

// Why a datagram was not passed on.
enum class DropReason { kNoWire, kSlowWire, kOverflow, kTooLarge, kNoSource, kUnreachable };
inline constexpr std::array<std::string_view, 6> kDropLabels = {"no_wire",   "slow_wire", "overflow",
                                                                "too_large", "no_source", "unreachable"};

struct PeerTotals {
  uint64_t connections = 0;
  uint64_t sent = 0;
  uint64_t received = 0;
};

// Everything that only ever rises, by names that mean the same to a later release.
struct Totals {
  std::map<std::string, uint64_t> counters;
  std::map<std::string, PeerTotals> peers;
};

class Counters {
 public:
  struct PeerCounters {
    Counter connections = 0;
    Counter sent = 0;
    Counter received = 0;
  };

  explicit Counters(size_t workers) : traffic_(workers) {}

  void add_traffic(size_t worker, tunnel::Traffic traffic);
  tunnel::Traffic traffic() const;
  void count_failure(const tunnel::Outcome& outcome);

  // They last as long as these counters.
  PeerCounters& peer_counters(const std::string& peer);
  std::map<std::string, PeerTotals> peer_totals() const;

  // For an upgrade, while no worker counts.
  Totals totals();
  void add(const Totals& totals);

  Histogram handshake_duration;
  Counter active = 0;
  Counter total = 0;
  Counter post_quantum_total = 0;
  Counter resumes = 0;
  Counter target_failures = 0;
  Counter datagrams_sent = 0;
  Counter datagrams_received = 0;
  std::array<Counter, kDropLabels.size()> datagrams_dropped{};
  std::array<Counter, tunnel::kCauses> causes{};
  std::array<Counter, tunnel::kAbortReasons> abort_reasons{};

 private:
  // A cache line for each worker, which is its only writer.
  struct alignas(64) WorkerTraffic {
    Counter sent = 0;
    Counter received = 0;
  };

  std::vector<std::pair<std::string, Counter*>> named_counters();

  std::vector<WorkerTraffic> traffic_;
  mutable std::mutex peers_mutex_;
  std::map<std::string, PeerCounters> peers_;
};

}  // namespace gcmcrypt::daemon
