// Where connections go: an endpoint, and the addresses that its name has. Threads may share one.
#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <vector>

#include "net/endpoint.h"

namespace gcmcrypt::net {

class Destination : public std::enable_shared_from_this<Destination> {
 public:
  struct Answer {
    std::vector<Address> addresses;  // the last good answer, with the one that last worked first
    bool looking = false;
    std::string error;  // of the last lookup; safe to print
  };

  explicit Destination(Endpoint endpoint);

  const Endpoint& endpoint() const { return endpoint_; }
  Answer answer() const;
  // Starts a lookup, unless one runs or the last is younger than `age`. Never waits.
  void refresh(std::chrono::milliseconds age);
  void prefer(const Address& address);

 private:
  void look_up();

  const Endpoint endpoint_;
  mutable std::mutex mutex_;
  Answer answer_;
  std::optional<std::chrono::steady_clock::time_point> last_lookup_;
};

}  // namespace gcmcrypt::net
