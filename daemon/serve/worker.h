// A thread with a loop of its own, and the connections that it serves. Only the main thread calls it.
#pragma once

#include <thread>
#include <unordered_map>

#include "daemon/serve/connection.h"

namespace gcmcrypt::daemon {

// By tunnel, and then by peer.
using PeerCounts = std::map<std::string, std::map<std::string, size_t>>;

class Worker {
 public:
  Worker();
  // Resets any connections that are left.
  ~Worker();

  // These return at once.
  void adopt(Accepted accepted);
  void evict(uint64_t serial);
  void post(net::Task task);

  // These wait for the loop. The first two return how many connections they aborted.
  size_t reconfigure(const Tunnels& tunnels);
  size_t abort_all(tunnel::AbortReason reason);
  void count_peers(PeerCounts& counts);

  size_t connections() const { return connection_count_; }
  size_t waiting_tasks() const { return waiting_tasks_; }

 private:
  void start_connection(Accepted& accepted);
  void review(uint64_t serial, Connection& connection);
  size_t count_where(const std::function<bool(Connection&)>& visit);

  net::Loop loop_;
  net::Scheduler scheduler_{loop_};
  net::Mailbox mailbox_{loop_};
  std::unordered_map<uint64_t, std::unique_ptr<Connection>> connections_;
  std::atomic<size_t> connection_count_ = 0;  // with those on their way
  std::atomic<size_t> waiting_tasks_ = 0;
  std::thread thread_;
};

}  // namespace gcmcrypt::daemon
