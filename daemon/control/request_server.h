// Answers one request on each connection, within limits of size, time and number.
#pragma once

#include <list>

#include "daemon/control/requests.h"
#include "net/socket.h"

namespace gcmcrypt::daemon {

class RequestServer {
  class Exchange;

 public:
  // Whoever waits for an answer. It may have left, and then nothing is sent.
  class Caller {
   public:
    explicit Caller(std::weak_ptr<Exchange> exchange) : exchange_(std::move(exchange)) {}

    void answer(std::string text) const;
    void answer(Pieces text) const;
    // -1 if it has left.
    int descriptor() const;

   private:
    std::weak_ptr<Exchange> exchange_;
  };

  // Given all that has arrived. Returns false if it needs more; otherwise it answers, now or later.
  using Respond = std::function<bool(std::string_view, const Caller&)>;

  struct Unanswered {
    int descriptor;
    std::string received;
  };

  RequestServer(net::Loop& loop, Respond respond);
  ~RequestServer();

  // When there are too many, the oldest gives way. `received` is what has been read from it already.
  void serve(Descriptor socket, std::string_view received = {});
  // For a connection whose request has been read already.
  Caller adopt(Descriptor socket);
  std::vector<Unanswered> unanswered() const;

 private:
  std::shared_ptr<Exchange> add(Descriptor socket);

  net::Loop& loop_;
  Respond respond_;
  std::list<std::shared_ptr<Exchange>> exchanges_;
};

}  // namespace gcmcrypt::daemon
