// The threads that carry data. Each has a loop of its own, and the connections that it serves.
#pragma once

#include <thread>
#include <unordered_map>

#include "daemon/connections/connection.h"
#include "daemon/peers/spare_event.h"

namespace gcmcrypt::daemon {

class WorkerPool;

class Worker {
 public:
  explicit Worker(WorkerPool& pool);
  ~Worker() { stop(); }
  // Resets any connections that are left, and ends the thread. Tasks can still be posted, but never run.
  void stop();

  // For any thread.
  void post(net::Task task);
  Tally add_load() { return Tally(load_); }
  // Its connections, with those on their way, and without spares.
  size_t load() const { return load_; }
  size_t waiting_tasks() const { return waiting_tasks_; }

  // The rest is for the worker's own thread.
  WorkerPool& pool() const { return pool_; }
  net::Loop& loop() { return loop_; }
  net::Scheduler& scheduler() { return scheduler_; }
  const Roster& roster() const { return *roster_; }
  void set_roster(std::shared_ptr<const Roster> roster) { roster_ = std::move(roster); }

  void adopt(Arrival& arrival);
  // A connection that is no longer allowed is revoked before it moves a byte. Returns whether it was.
  bool adopt(Inherited& inherited);
  // Null if it has ended.
  Connection* find(uint64_t serial) const;
  // Runs `action`, and reviews the connection, which may end it. Whatever they throw costs only that
  // connection.
  template <class Action>
  void act(Connection& connection, const Action& action) noexcept {
    try {
      action();
      if (connection.review()) return;
    } catch (...) {
      report_exception(connection);
    }
    remove(connection.id().serial);
  }
  void review(Connection& connection) noexcept {
    act(connection, [] {});
  }
  // Acts on each connection in turn.
  void for_each(const std::function<void(Connection&)>& action);
  // The same with no review, so that nothing changes.
  void inspect(const std::function<void(Connection&)>& look) const;

 private:
  template <class Make>
  Connection* add(const Arrival& arrival, const Make& make);
  static void report_exception(Connection& connection) noexcept;
  void remove(uint64_t serial) noexcept;

  WorkerPool& pool_;
  Counter load_ = 0;
  Counter waiting_tasks_ = 0;
  std::shared_ptr<const Roster> roster_ = std::make_shared<const Roster>();
  net::Loop loop_;
  net::Scheduler scheduler_{loop_};
  net::Mailbox mailbox_{loop_};
  std::unordered_map<uint64_t, std::unique_ptr<Connection>> connections_;
  std::thread thread_;
};

}  // namespace gcmcrypt::daemon
