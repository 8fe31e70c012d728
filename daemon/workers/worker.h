// The threads that carry data, and the messages between them. Each has a loop of its own, and the connections
// that it serves.
#pragma once

#include <map>
#include <thread>

#include "daemon/connections/connection.h"
#include "net/network_watch.h"

namespace gcmcrypt::daemon {

class Worker;

// What the workers share.
struct Team {
  std::function<void(SpareEvent)> tell_keeper;  // called on the workers' threads
  net::NetworkWatch* network = nullptr;
  std::atomic<Duty> duty = Duty::kServing;
  Counter next_serial = 0;
  std::vector<std::unique_ptr<Worker>> workers = {};
};

class Worker final : Host {
 public:
  Worker(Team& team, size_t index);
  ~Worker() { stop(); }
  // Resets any connections that are left, and ends the thread. Tasks can still be posted, but never run.
  void stop();

  // For any thread. None of these waits.
  void post(net::Task task);
  // Calls that method of a connection, unless it has ended.
  void call(uint64_t serial, void (Connection::*method)());
  Tally add_load() override { return Tally(load_); }
  // Its connections, with those on their way, and without spares.
  size_t load() const { return load_; }
  size_t waiting_tasks() const { return waiting_tasks_; }

  // The rest is for the worker's own thread.
  void set_roster(std::shared_ptr<const Roster> roster) { roster_ = std::move(roster); }
  // Without a socket, it dials a spare.
  void adopt(Arrival& arrival, Descriptor socket);
  // Opens the flow that carries a UDP tunnel.
  void adopt_carrier(Arrival& arrival);
  // A connection that is no longer allowed is revoked before it moves a byte. Returns whether it was.
  bool adopt(Arrival& arrival, Inherited& inherited);
  // Acts on each connection in turn.
  void for_each(const std::function<void(Connection&)>& action);
  // The same without acting, so that nothing changes.
  void inspect(const std::function<void(Connection&)>& look) const;

 private:
  net::Scheduler& scheduler() override { return scheduler_; }
  net::Transport& transport() override { return transport_; }
  const Roster& roster() const override { return *roster_; }
  Duty duty() const override { return team_.duty; }
  void keep(ReturnedWire returned) override;
  void dispose(Connection& connection) noexcept override;
  void post(ConnectionId id, void (Connection::*method)()) override;
  void fetch_link(Claim claim) override;
  void tell_keeper(SpareEvent event) override { team_.tell_keeper(std::move(event)); }
  void watch_own(const net::Address& address) override { team_.network->watch_own(address); }

  template <class Make>
  void add(const Arrival& arrival, const Make& make,
           const std::function<void(Connection&)>& first = &Connection::wake);
  // Null if it has ended.
  template <class Kind>
  Kind* find(ConnectionId id) const;
  void give_link(const Claim& claim);
  void deliver_link(const Claim& claim, net::Pump* holder);

  Team& team_;
  size_t index_;
  Counter load_ = 0;
  Counter waiting_tasks_ = 0;
  std::shared_ptr<const Roster> roster_ = std::make_shared<const Roster>();
  net::Loop loop_;
  net::Scheduler scheduler_{loop_};
  net::Transport transport_{loop_};
  net::Mailbox mailbox_{loop_};
  std::map<uint64_t, std::unique_ptr<Connection>> connections_;  // for_each() may add to it
  std::thread thread_;
};

}  // namespace gcmcrypt::daemon
