// What a connection needs from the thread that it lives on.
#pragma once

#include "daemon/peers/roster.h"

namespace gcmcrypt::daemon {

class Connection;

enum class Duty {
  kServing,
  kUpgrading,  // each spare is retired as soon as it is one
  kDraining,   // and no more will come
};

// What a dialled spare tells the keeper of its tunnel's spares.
struct SpareEvent {
  enum class Kind {
    kAgreed,  // a dial brought a spare
    kFailed,  // a dial brought none
    kUsed,    // a spare now carries an application
    kLost,    // a spare has gone unused, or is in doubt
  };

  std::shared_ptr<TunnelState> state;
  net::Address address;
  Kind kind;
};

// The wire of a flow that has closed cleanly.
struct ReturnedWire {
  std::shared_ptr<const Tunnel> tunnel;
  Place place;  // as a spare. Without one it is retired
  net::Address far_end;
  tunnel::Origin origin;
  net::ReturnedLink spare;
};

class Host {
 public:
  virtual net::Scheduler& scheduler() = 0;
  virtual net::Transport& transport() = 0;
  virtual const Roster& roster() const = 0;
  virtual Duty duty() const = 0;
  // Counts a connection as work for this thread.
  virtual Tally add_load() = 0;
  // Makes a connection of it at once, which has an id of its own.
  virtual void keep(ReturnedWire returned) = 0;
  // Destroys it once the running callback has returned.
  virtual void dispose(Connection& connection) noexcept = 0;

  // These send a message, perhaps to another thread, and do not wait.
  virtual void post(ConnectionId id, void (Connection::*method)()) = 0;
  // Moves a link. The taker's take_link() is called in any case.
  virtual void fetch_link(Claim claim) = 0;
  virtual void tell_keeper(SpareEvent event) = 0;
  // If this address of ours goes, every connection is doubted.
  virtual void watch_own(const net::Address& address) = 0;

 protected:
  ~Host() = default;
};

}  // namespace gcmcrypt::daemon
