// Reads the PROXY header with which a balancer starts a connection.
#pragma once

#include "net/proxy_header.h"
#include "net/socket.h"
#include "tunnel/outcome.h"

namespace gcmcrypt::net {

class ProxyReader final : PolledStream::Watcher {
 public:
  struct Result {
    std::unique_ptr<PolledStream> socket = {};  // null after a failure
    tunnel::Origin origin = {};
    Bytes rest = {};  // what came behind the header
    tunnel::Outcome failure = {};
  };
  // Called once, from the loop; may destroy the reader.
  using Done = std::function<void(Result)>;

  // `received` is what has been read from `socket` already.
  ProxyReader(Loop& loop, std::unique_ptr<PolledStream> socket, ByteView received, Duration timeout,
              Done done);

  int socket() const { return socket_->number(); }
  ByteView received() const { return received_; }

 private:
  void on_ready(PolledStream& stream, Readiness ready) override;
  void on_time();
  std::optional<Result> read();

  std::unique_ptr<PolledStream> socket_;
  Bytes received_;
  Done done_;
  Timer timer_;
};

}  // namespace gcmcrypt::net
