// All the workers, as the main thread sees them.
#pragma once

#include <future>

#include "daemon/workers/worker.h"

namespace gcmcrypt::daemon {

class WorkerPool {
 public:
  // `on_spare_event` is called on the workers' threads.
  WorkerPool(size_t threads, std::function<void(SpareEvent)> on_spare_event,
             net::NetworkWatch* network = nullptr);
  ~WorkerPool();

  size_t size() const { return team_.workers.size(); }
  Worker& operator[](size_t index) const { return *team_.workers[index]; }

  // A place on the least busy worker; among equals, they take turns.
  ConnectionId new_id();
  uint64_t next_serial() const { return team_.next_serial; }
  void set_next_serial(uint64_t serial) { team_.next_serial = serial; }
  void hand_over(Arrival arrival, Descriptor socket = {});
  // False if the tunnel is full.
  bool dial_spare(const std::shared_ptr<const Tunnel>& tunnel, const net::Address& address);
  void evict(ConnectionId id) { (*this)[id.worker].call(id.serial, &Connection::evict); }
  void retire(ConnectionId id) { (*this)[id.worker].call(id.serial, &Connection::retire); }
  Duty duty() const { return team_.duty; }
  void set_duty(Duty duty);

  // Runs `task` on every worker at once, with its index, and waits. Throws what a task threw.
  void run_on_each(const std::function<void(Worker&, size_t)>& task);
  // Acts on every connection, and returns for how many `action` was true.
  size_t count_each(const std::function<bool(Connection&)>& action);

  // No worker runs while one of these lives, so its owner may look at their connections, and must not wait
  // for them.
  using Freeze = std::promise<void>;
  [[nodiscard]] Freeze freeze();

 private:
  Team team_;
  size_t next_turn_ = 0;
  size_t next_spare_ = 0;
};

}  // namespace gcmcrypt::daemon
