// Answers one request on each connection, within limits of size, time and number.
#pragma once

#include <list>

#include "net/socket.h"

namespace gcmcrypt::daemon {

class RequestServer {
 public:
  // Given all that has arrived, it gives the answer, or nothing if it needs more.
  using Respond = std::function<std::optional<std::string>(std::string_view)>;

  RequestServer(net::Loop& loop, Respond respond);
  ~RequestServer();

  // When there are too many, the oldest gives way.
  void serve(Descriptor socket);

 private:
  class Exchange;

  net::Loop& loop_;
  Respond respond_;
  std::list<std::unique_ptr<Exchange>> exchanges_;
};

}  // namespace gcmcrypt::daemon
