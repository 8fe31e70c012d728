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
  Place place = {};
  std::weak_ptr<SocketSet> watcher = {};
  std::optional<Clock::time_point> on_trial_since = {};
};
using SourcePointer = std::shared_ptr<Source>;

class SourceTable {
 public:
  size_t size() const { return by_serial_.size(); }
  size_t count_of(const std::string& peer) const;
  // These two count as a use. Null if there is none.
  SourcePointer use(uint64_t serial, Source::Clock::time_point now);
  SourcePointer use(std::string_view key, Source::Clock::time_point now);
  std::vector<SourcePointer> starting_with(std::string_view prefix) const;
  // Each peer's idlest first.
  std::vector<SourcePointer> all() const;

  // Its serial and key must be new.
  void add(const SourcePointer& source);
  // Does nothing if it has gone already.
  void remove(const Source& source);
  // Each removes the idlest of a peer, and returns whether there was one.
  bool evict_from(const std::string& peer);
  bool evict_from_richest();

 private:
  using Queue = std::list<SourcePointer>;
  struct Share;
  // The peer with the most comes first, and among equals the one with the idlest. A use does not update it.
  using Ranking = std::multimap<std::pair<ptrdiff_t, Source::Clock::time_point>, Share*>;
  struct Share {
    Queue queue;
    Ranking::iterator rank;
  };
  struct Position {
    Share* share;
    Queue::iterator source;
  };

  static SourcePointer touch(const Position& position, Source::Clock::time_point now);
  void rank(Share& share, Ranking::node_type node);

  std::map<std::string, Share> by_peer_;
  Ranking ranking_;
  std::map<uint64_t, Position> by_serial_;
  std::map<std::string_view, Position> by_key_;
};

}  // namespace gcmcrypt::daemon
