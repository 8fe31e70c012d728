// Connects to a destination, trying each of its addresses in turn.
#pragma once

#include "net/destination.h"
#include "net/socket.h"

namespace gcmcrypt::net {

class Dialer final : PolledStream::Watcher {
 public:
  // Given a socket, or else what went wrong. Called once, from the loop; may destroy the dialer.
  using Done = std::function<void(std::unique_ptr<Socket>, std::string error)>;

  Dialer(Loop& loop, std::shared_ptr<Destination> destination, Carries carries, Duration timeout, Done done);

 private:
  void on_ready(PolledStream& stream, Readiness ready) override;
  void on_time();
  void proceed();
  bool has_addresses();
  int connect_to(const Address& address);
  void note_failure(int error);
  void retry_soon();

  Loop& loop_;
  std::shared_ptr<Destination> destination_;
  Carries carries_;
  Time deadline_;
  Done done_;
  Timer timer_;
  Duration pause_{1};
  std::vector<Address> addresses_;
  size_t next_ = 0;
  std::unique_ptr<Socket> socket_;
  std::string errors_;
  bool gave_up_ = false;
};

}  // namespace gcmcrypt::net
