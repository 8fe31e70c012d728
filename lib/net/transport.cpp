#include "net/transport.h"

#include <algorithm>

#include "base/error.h"

namespace gcmcrypt::net {
namespace {

constexpr Duration kLongestPause{50};

// Of a socket that has polled as ready, which a dial that a local firewall has rejected does too.
int connection_error(int socket, const Address& wanted) {
  // Dialling a free port of this machine, TCP may pick that very port and connect to itself.
  if (Address::local_of(socket) == wanted) return ECONNREFUSED;
  sockaddr_storage peer{};
  socklen_t size = sizeof peer;
  if (getpeername(socket, reinterpret_cast<sockaddr*>(&peer), &size) == 0) return 0;
  // A peer may speak and reset at once. Reading SO_ERROR would clear that reset, and leave a clean end.
  uint8_t first = 0;
  if (recv(socket, &first, 1, MSG_PEEK) >= 0) return 0;
  if (errno != EAGAIN) return errno;
  int error = 0;
  size = sizeof error;
  getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size);
  return error != 0 ? error : ECONNREFUSED;
}

class SocketAttempt final : public Transport::Attempt, PolledStream::Watcher {
 public:
  SocketAttempt(Loop& loop, const Address& address, Carries carries, Transport::Done done)
      : loop_(loop), address_(address), carries_(carries), done_(std::move(done)) {
    begin();
  }

 private:
  void begin() {
    error_ = connect_socket();
    if (error_ == 0 && !has_connected_at_once()) return socket_->watch({.write = true}, *this);
    // A Unix socket whose backlog is full cannot be waited for.
    if (error_ == EAGAIN) pause_ = std::min(2 * pause_ + Duration(1), kLongestPause);
    if (!timer_) timer_.emplace(loop_, [this] { error_ == EAGAIN ? begin() : finish(); });
    timer_->fire_after(error_ == EAGAIN ? pause_ : Duration());
  }

  int connect_socket() {
    Descriptor socket = open_socket(address_.family());
    if (!socket) return errno;
    if (address_.family() != AF_UNIX) tune_tcp(socket.get());
    if (carries_ == Carries::kPlaintext) set_reset_on_close(socket.get(), true);
    if (connect(socket.get(), address_.get(), address_.size()) != 0 && errno != EINPROGRESS) return errno;
    try {
      socket_ = std::make_unique<Socket>(loop_, std::move(socket));
    } catch (const Error&) {
      return ENOMEM;
    }
    return 0;
  }

  // A local connect usually completes at once, and checking costs less than polling.
  bool has_connected_at_once() const {
    return address_.is_local() && Address::peer_of(socket_->number()).size() != 0 &&
           Address::local_of(socket_->number()) != address_;
  }

  void on_ready(PolledStream&, Readiness) override {
    error_ = connection_error(socket_->number(), address_);
    socket_->watch({}, *this);
    if (error_ != 0) socket_.reset();
    finish();
  }

  void finish() { std::exchange(done_, {})(std::move(socket_), {error_}); }

  Loop& loop_;
  Address address_;
  Carries carries_;
  Transport::Done done_;
  std::unique_ptr<Socket> socket_;
  std::optional<Timer> timer_;
  Duration pause_{};
  int error_ = 0;
};

}  // namespace

std::unique_ptr<Transport::Attempt> Transport::dial(const Address& address, Carries carries, Done done) {
  return std::make_unique<SocketAttempt>(loop_, address, carries, std::move(done));
}

}  // namespace gcmcrypt::net
