// Looks after a UDP tunnel from the main thread. It has idle sources forgotten, and gives a client or relay a
// new carrier whenever the last has ended.
#pragma once

#include "daemon/datagrams/opener_sources.h"
#include "daemon/workers/worker_pool.h"

namespace gcmcrypt::daemon {

class DatagramKeeper {
 public:
  DatagramKeeper(net::Loop& loop, WorkerPool& workers);
  DatagramKeeper(const DatagramKeeper&) = delete;
  DatagramKeeper& operator=(const DatagramKeeper&) = delete;
  // Closes the tunnel's sockets.
  ~DatagramKeeper();

  // Nothing is dialled before the loop runs.
  void set_tunnel(std::shared_ptr<const Tunnel> tunnel);

 private:
  void fill_vacancy();
  void dial();

  net::Loop& loop_;
  WorkerPool& workers_;
  std::shared_ptr<const Tunnel> tunnel_;
  OpenerSources* opener_ = nullptr;
  net::BackOff back_off_;
  net::Time last_dial_{};
  net::Timer each_second_;
  net::Timer vacancy_;
  net::Mailbox mailbox_;
};

}  // namespace gcmcrypt::daemon
