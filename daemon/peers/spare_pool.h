// A tunnel's spares, by peer. All threads share it; the data path never takes its lock.
//
// The pool holds each spare's place in the quota. A spare is pending from reserve() until list(). One that a
// call returns is no longer in the pool: the caller must use it or retire it.
#pragma once

#include <set>
#include <unordered_map>

#include "daemon/peers/peer_health.h"
#include "daemon/peers/quota.h"
#include "daemon/peers/waiters.h"

namespace gcmcrypt::daemon {

struct Spare {
  ConnectionId id;
  Place place;
  net::Address far_end = {};
};

// A spare on its way to an application.
struct Claim {
  Spare spare;
  ConnectionId taker;
};

class SparePool {
 public:
  using Clock = std::chrono::steady_clock;

  void reserve(Spare spare);
  struct Listing {
    bool is_listed = false;           // false if it has been claimed or displaced
    std::optional<Claim> claim = {};  // by a waiter, at once
  };
  // For a spare that has become usable, and whenever it is heard from.
  Listing list(uint64_t serial, tunnel::Time last_heard);
  // It is neither claimed nor counted until it is listed again.
  void doubt(uint64_t serial);
  // Returns the place that it had here, if any.
  Place remove(uint64_t serial);

  // Whether a taker that finds no spare waits for list(), and what for.
  enum class Wait { kNo, kToOpen, kToResume };
  // These prefer the spare that was heard from last, or one nearly as fresh on the taker's own thread.
  std::optional<Spare> claim(const PeerId& peer, ConnectionId taker = {}, Wait wait = Wait::kNo);
  // Peers take turns, and the unhealthy come last.
  std::optional<Spare> claim_in_turn(ConnectionId waiter, const PeerIds& avoided, PeerHealth& health);
  // Returns whether it was waiting.
  bool stop_waiting(uint64_t serial);
  // Whether a flow waits to resume on a spare of this peer. Such a flow has its place already.
  bool is_awaited(const PeerId& peer) const;

  // An OPEN that was sent to this peer at `since` is still unanswered. Unless the peer has been heard from
  // meanwhile, its spares are not claimed until it is: it may be frozen, and OPEN cannot be taken back.
  void note_unanswered(const PeerId& peer, tunnel::Time since);
  std::vector<Claim> note_answer(const PeerId& peer);

  // The stalest spare of this peer, and of the peer with the most if that has more than `count`.
  std::optional<Spare> displace_own(const PeerId& peer);
  std::optional<Spare> displace_richer(size_t count);
  // A peer's spares beyond `keep` that have been unused for `age`.
  std::vector<Spare> take_surplus(const PeerId& peer, size_t keep, Clock::duration age);

  struct Census {
    size_t pending = 0;
    size_t spares = 0;
  };
  Census census(const PeerId& peer) const;
  Census census() const;

 private:
  struct Shelf {
    size_t pending = 0;
    std::set<std::pair<tunnel::Time, uint64_t>> spares = {};  // when last heard from, and the serial
    std::set<uint64_t> doubted = {};
    bool is_suspect = false;

    bool is_stocked() const { return !spares.empty() && !is_suspect; }
    size_t size() const { return spares.size() + doubted.size(); }
    uint64_t stalest() const { return doubted.empty() ? spares.begin()->second : *doubted.begin(); }
  };
  struct Stock {
    Spare spare;
    std::optional<tunnel::Time> last_heard = {};  // none while it is pending or in doubt
    Clock::time_point listed_at = {};
  };

  Spare take(uint64_t serial);
  Spare take_for(size_t worker, const Shelf& shelf);
  void take_off_shelf(const Stock& entry, Shelf& shelf);

  mutable std::mutex mutex_;
  std::unordered_map<uint64_t, Stock> entries_;
  std::map<PeerId, Shelf> shelves_;
  Waiters waiters_;
  PeerId last_turn_;
  Census census_;
};

}  // namespace gcmcrypt::daemon
