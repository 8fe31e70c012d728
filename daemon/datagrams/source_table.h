// A UDP tunnel's sources, by name and by how long each has been idle. It has no lock of its own.
#pragma once

#include <list>
#include <map>

#include "daemon/datagrams/udp_socket.h"
#include "daemon/peers/quota.h"

namespace gcmcrypt::daemon {

// Only its table's owner changes it, under its lock. A thread may go on using one that has been removed.
struct Source {
  using Clock = std::chrono::steady_clock;

  uint64_t serial = 0;  // within this daemon
  uint64_t id = 0;      // on the wire
  std::string key = {};
  std::string peer = {};  // whose share of the limit it takes
  std::shared_ptr<UdpSocket> socket = {};
  Clock::time_point last_used = {};

  // At an opener.
  UdpPath path = {};
  // At an answerer.
  net::Address target = {};
  uint16_t port = 0;  // of its socket
  Place place = {};
  std::weak_ptr<SocketSet> watcher = {};
  std::optional<Clock::time_point> on_trial_since = {};
};
using SourcePointer = std::shared_ptr<Source>;

// An id starts with a tag for its sender's IP address, by which an answerer can be fair to each sender too.
inline constexpr int kSenderShift = 48;

// Sources by owner, each owner's in the order of their use.
class Shares {
  using Queue = std::list<SourcePointer>;
  struct Share;
  // The owner with the most comes first, and among equals the one with the idlest. A use does not update it.
  using Ranking = std::multimap<std::pair<ptrdiff_t, Source::Clock::time_point>, Share*>;
  struct Share {
    Queue queue;
    Ranking::iterator rank;
  };
  using Owners = std::map<std::string, Share>;

 public:
  struct Position {
    Owners::iterator owner;
    Queue::iterator source;
  };

  size_t count_of(const std::string& owner) const;
  // Each owner's idlest first.
  std::vector<SourcePointer> all() const;
  // Null if there are none.
  SourcePointer idlest_of_richest();

  // Running out of memory changes nothing.
  Position add(const std::string& owner, const SourcePointer& source);
  static void touch(const Position& position);
  void remove(const Position& position);

 private:
  void rank(Share& share, Ranking::node_type node);

  Owners owners_;
  Ranking ranking_;
};

class SourceTable {
 public:
  size_t size() const { return by_serial_.size(); }
  size_t count_of(const std::string& peer) const { return by_peer_.count_of(peer); }
  // These two count as a use. Null if there is none.
  SourcePointer use(uint64_t serial, Source::Clock::time_point now);
  SourcePointer use(std::string_view key, Source::Clock::time_point now);
  std::vector<SourcePointer> starting_with(std::string_view prefix) const;
  // Each peer's idlest first.
  std::vector<SourcePointer> all() const { return by_peer_.all(); }

  // Its serial and key must be new.
  void add(const SourcePointer& source);
  // Does nothing if it has gone already.
  void remove(const Source& source);
  // Each removes the idlest of a peer's sender with the most, and returns whether there was one.
  bool evict_from(const std::string& peer);
  bool evict_from_richest();

 private:
  struct Position {
    Shares::Position of_peer;
    Shares::Position of_sender;
  };

  static SourcePointer touch(const Position& position, Source::Clock::time_point now);

  Shares by_peer_;
  std::map<std::string, Shares> by_sender_;  // for each peer
  std::map<uint64_t, Position> by_serial_;
  std::map<std::string_view, Position> by_key_;
};

}  // namespace gcmcrypt::daemon
