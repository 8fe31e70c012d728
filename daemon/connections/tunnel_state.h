// What a tunnel counts and remembers. All threads share it, and it lasts across reloads.
#pragma once

#include <atomic>
#include <utility>

#include "daemon/peers/wire_table.h"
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

  // Counts nothing if the counter has reached `limit`.
  static Tally below(Counter& counter, uint64_t limit);
  explicit operator bool() const { return counter_ != nullptr; }

 private:
  Counter* counter_ = nullptr;
};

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
  friend class TunnelState;

  std::array<Counter, kBounds.size()> counts_{};
  Counter microseconds_ = 0;
};

// The connections that have not been admitted yet. The data path never takes its lock.
class Handshakes {
 public:
  void add(ConnectionId id);
  void remove(uint64_t serial);
  // Takes out the oldest, if there are more than `limit`.
  std::optional<ConnectionId> take_oldest_over(size_t limit);
  size_t size() const;

 private:
  mutable std::mutex mutex_;
  std::map<uint64_t, size_t> workers_;
};

// Which of several server keys to offer first at each address. It goes back to the first now and then, so
// that clients move to a new key once the server has it.
class ServerKeys {
 public:
  // An index below `count`, or 0.
  size_t first_choice(const std::string& address, size_t count) const;
  void note_refusal(const std::string& address, size_t index);
  void forget();

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::pair<size_t, WireTable::Clock::time_point>> refusals_;
};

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

class TunnelState {
 public:
  struct PeerCounters {
    Counter connections = 0;
    Counter sent = 0;
    Counter received = 0;
  };

  explicit TunnelState(size_t workers) : traffic_(workers) {}

  void add_traffic(size_t worker, tunnel::Traffic traffic);
  tunnel::Traffic traffic() const;
  void count_failure(const tunnel::Outcome& outcome);
  size_t spares() const { return wires.census().spares; }

  // They last as long as this state.
  PeerCounters& peer_counters(const std::string& peer);
  std::map<std::string, PeerTotals> peer_totals() const;

  // For an upgrade, while no worker counts.
  Totals totals();
  void add(const Totals& totals);

  Handshakes handshakes;
  WireTable wires;
  ServerKeys server_keys;
  Histogram handshake_duration;
  Counter applications = 0;  // accepted by a client or relay, whether or not they have a wire yet
  Counter active = 0;
  Counter total = 0;
  Counter post_quantum_total = 0;
  Counter target_failures = 0;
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

// Takes a connection out of its tunnel's handshakes and wires, however it ends.
class Registration {
 public:
  Registration(std::shared_ptr<TunnelState> state, ConnectionId id) : state_(std::move(state)), id_(id) {}
  Registration(Registration&&) = default;
  ~Registration();

  ConnectionId id() const { return id_; }
  // On a shared port, the tunnel that admits it may be another than the one that counted its handshake.
  void end_handshake(std::shared_ptr<TunnelState> admitted_by);

 private:
  std::shared_ptr<TunnelState> state_;
  ConnectionId id_;
};

}  // namespace gcmcrypt::daemon
