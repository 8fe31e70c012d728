// All the workers, and the messages that pass between threads.
#pragma once

#include <future>

#include "daemon/workers/worker.h"

namespace gcmcrypt::daemon {

class WorkerPool {
 public:
  // `on_spare_event` is called on the workers' threads.
  WorkerPool(size_t threads, std::function<void(SpareEvent)> on_spare_event);
  ~WorkerPool();

  // For any thread. None of these waits.
  size_t size() const { return workers_.size(); }
  Worker& operator[](size_t index) const { return *workers_[index]; }
  // False during a drain or an upgrade, when each spare is retired as soon as it is one.
  bool keeps_spares() const { return keeps_spares_; }
  void evict(ConnectionId id);
  void retire(ConnectionId id);
  // Moves a spare to the application that has claimed it, whose take_spare() is called in any case.
  void fetch_spare(ConnectionId spare, ConnectionId taker);
  void tell_keeper(SpareEvent event) { on_spare_event_(std::move(event)); }

  // The rest is for the main thread.
  // A place on the least busy worker; among equals, they take turns.
  ConnectionId new_id();
  uint64_t next_serial() const { return next_serial_; }
  void set_next_serial(uint64_t serial) { next_serial_ = serial; }
  void hand_over(Arrival arrival);
  // False if the tunnel is full.
  bool dial_spare(const std::shared_ptr<const Tunnel>& tunnel, const net::Address& address);
  void set_keeps_spares(bool keeps);

  // Runs `task` on every worker at once, with its index, and waits. Throws what a task threw.
  void run_on_each(const std::function<void(Worker&, size_t)>& task);
  // Returns once no worker runs, so that the caller may look at their connections. Until thaw(), nothing may
  // wait for a worker.
  void freeze();
  void thaw() { thawed_.reset(); }

 private:
  void post_to(ConnectionId id, void (Connection::*method)());

  std::function<void(SpareEvent)> on_spare_event_;
  std::atomic<bool> keeps_spares_ = true;
  uint64_t next_serial_ = 0;
  size_t next_spare_ = 0;
  std::optional<std::promise<void>> thawed_;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace gcmcrypt::daemon
