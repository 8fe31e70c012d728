// Notices that this machine has slept, or has moved to another network.
//
// It asks the system now and then which of our addresses it would use to reach each watched one. That sends
// nothing, and needs no netlink socket, which a hardened service may not open.
#pragma once

#include "net/destination.h"
#include "net/loop.h"

namespace gcmcrypt::net {

// Whether a socket that this machine dialled would now be dialled from another address, or not at all.
bool has_moved_since(int socket);
// Ends a socket's input if its local address has gone. TCP would go on trying for minutes.
void end_if_address_has_gone(int socket);

class NetworkWatch {
 public:
  NetworkWatch(Loop& loop, Task on_change);

  // The routes to these, in place of those before.
  void watch(std::vector<std::shared_ptr<Destination>> destinations) {
    destinations_ = std::move(destinations);
  }
  // One of this machine's own addresses, until it has gone. For any thread.
  void watch_own(const Address& address);

 private:
  // What is watched, and the source for it, which is empty if there is no route.
  using Routes = std::map<std::string, std::string>;

  void look();

  Loop& loop_;
  Task on_change_;
  Timer timer_;
  Time last_look_;
  std::vector<std::shared_ptr<Destination>> destinations_;
  Routes routes_;
  std::mutex own_mutex_;
  Addresses own_;
};

}  // namespace gcmcrypt::net
