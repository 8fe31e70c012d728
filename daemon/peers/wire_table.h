// A tunnel's wires, as its limits count them, and the spares among them. All threads share it; the data path
// never takes its lock.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "net/pass_over.h"
#include "tunnel/timing.h"

namespace gcmcrypt::daemon {

// Where to find a connection.
struct ConnectionId {
  uint64_t serial = 0;  // rises with time
  size_t worker = 0;
};

// Wires are grouped by their far end: at a client or agent by the address that it dialled, and at a server or
// relay by the peer. A spare that a call returns is no longer one here: the caller must use or retire it.
class WireTable {
 public:
  using Clock = net::PassOver::Clock;
  using Groups = std::vector<std::string>;

  struct Limits {
    size_t total = SIZE_MAX;
    size_t per_group = SIZE_MAX;
  };
  enum class Verdict { kAdmitted, kFull, kGroupFull };

  struct Admission {
    Verdict verdict = Verdict::kAdmitted;
    std::optional<ConnectionId> displaced = {};  // a spare that gave way
  };
  // For a wire that carries an application. One that is here already is always admitted.
  Admission admit(ConnectionId id, const std::string& group, Limits limits);
  // For one that is to be a spare, which displaces nobody.
  Verdict reserve(ConnectionId id, const std::string& group, Limits limits);

  struct Listing {
    bool is_listed = false;                   // false if it has lost its reservation
    std::optional<ConnectionId> waiter = {};  // who has claimed it at once
  };
  // For a spare that has become usable, and whenever it is heard from.
  Listing list_spare(uint64_t serial, tunnel::Time last_heard);
  // Forgets a wire, or a waiter.
  void remove(uint64_t serial);

  // These two pass a spare's place to `taker`. Each picks the spare of a group that was heard from last.
  std::optional<ConnectionId> claim(ConnectionId taker, const std::string& group);
  struct Claim {
    std::optional<ConnectionId> spare = {};
    bool waits = false;  // for list_spare(); without either, every group is to be avoided
  };
  Claim claim_in_turn(ConnectionId taker, const Groups& avoided);
  // Empty for one that has no place.
  std::string group_of(uint64_t serial) const;
  struct Match {
    ConnectionId spare;
    ConnectionId waiter;
  };
  // Whether the target behind a group answers. claim_in_turn() passes over one that does not. The group has
  // been heard from either way, so it returns the spares that waiters have now claimed.
  std::vector<Match> note_target(const std::string& name, bool answers);
  // An OPEN sent to `taker`'s group at `since` is still unanswered. Unless the group has been heard from
  // meanwhile, its spares are not claimed until it is: it may be frozen, and OPEN on a spare cannot be taken
  // back.
  void note_unanswered(uint64_t taker, tunnel::Time since);

  // The spares beyond `keep` that have been unused for `age`.
  std::vector<ConnectionId> take_surplus(const std::string& group, size_t keep, Clock::duration age);

  struct Census {
    size_t pending = 0;
    size_t spares = 0;
  };
  Census census(const std::string& group) const;
  Census census() const;

 private:
  using Rank = std::pair<tunnel::Time, uint64_t>;  // when last heard from, and the serial
  struct Group {
    size_t size = 0;
    size_t pending = 0;
    std::set<Rank> spares = {};
    net::PassOver pass_over = {};
    bool is_suspect = false;
  };
  using GroupMap = std::map<std::string, Group>;

  enum class Use { kPending, kSpare, kBusy };
  struct Entry {
    size_t worker;
    GroupMap::iterator group;
    Use use = Use::kBusy;
    tunnel::Time last_heard = {};
    Clock::time_point listed_at = {};
  };
  struct Waiter {
    size_t worker;
    Groups avoided;
  };

  Verdict judge(const std::string& group, Limits limits) const;
  Entry& insert(ConnectionId id, const std::string& group);
  void set_use(uint64_t serial, Entry& entry, Use use);
  ConnectionId erase(uint64_t serial);
  ConnectionId transfer(uint64_t serial, ConnectionId taker);
  std::optional<Match> offer_to_waiters(uint64_t serial, const std::string& group);

  mutable std::mutex mutex_;
  std::unordered_map<uint64_t, Entry> entries_;
  GroupMap groups_;
  std::map<uint64_t, Waiter> waiters_;  // the oldest first
  std::string last_turn_;
  Census census_;
};

}  // namespace gcmcrypt::daemon
