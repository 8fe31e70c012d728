// Connects to a destination, trying its addresses in turn.
#pragma once

#include "net/destination.h"
#include "net/socket.h"

namespace gcmcrypt::net {

// It tells the destination of each failure. A plaintext address works once it connects; whether one that
// carries records works is for the caller to tell.
class Dialer final : PolledStream::Watcher {
 public:
  // Given a socket, or else what went wrong. Called once, from the loop; may destroy the dialer, and must not
  // throw.
  using Done = std::function<void(std::unique_ptr<Socket>, std::string error)>;

  // It begins with `first`, if the caller has chosen one, and leaves out those in `tried`.
  Dialer(Loop& loop, std::shared_ptr<Destination> destination, Carries carries, Duration timeout, Done done,
         const std::optional<Address>& first = {}, Addresses tried = {});

  // Those that failed, and those that the caller had tried.
  const Addresses& tried() const { return tried_; }
  // The one that connected, when `done` is given a socket.
  Address address() const { return address_.value_or(Address()); }

 private:
  void on_ready(PolledStream& stream, Readiness ready) override;
  void on_time();
  void proceed();
  int connect_to(const Address& address);
  void note_failure(int error);
  void retry_soon();
  void give_up_for_memory();

  Loop& loop_;
  std::shared_ptr<Destination> destination_;
  Carries carries_;
  Duration timeout_;
  Time deadline_;
  Done done_;
  Timer timer_;
  Duration pause_{1};
  std::optional<Address> address_;
  Addresses tried_;
  std::unique_ptr<Socket> socket_;
  std::vector<std::string> errors_;
  bool gave_up_ = false;
};

}  // namespace gcmcrypt::net
