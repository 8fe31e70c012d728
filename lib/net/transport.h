// How one address is reached.
#pragma once

#include "net/socket.h"

namespace gcmcrypt::net {

class Transport {
 public:
  struct Fault {
    int error = 0;          // an errno value
    std::string text = {};  // in place of the system's words for it; safe to print
  };
  // Destroying it gives up.
  class Attempt {
   public:
    virtual ~Attempt() = default;
    // For when its time is up.
    virtual Fault timeout() const { return {ETIMEDOUT}; }
  };
  // Given a stream, or else the fault. Called once, from the loop; may destroy the attempt.
  using Done = std::function<void(std::unique_ptr<PolledStream>, const Fault&)>;

  explicit Transport(Loop& loop) : loop_(loop) {}
  virtual ~Transport() = default;

  Loop& loop() const { return loop_; }
  // Connects a socket; proxies and tests override it. It sets no limit on the time.
  virtual std::unique_ptr<Attempt> dial(const Address& address, Carries carries, Done done);

 private:
  Loop& loop_;
};

}  // namespace gcmcrypt::net
