#include "net/dialer.h"

#include <algorithm>
#include <system_error>

#include "base/error.h"

namespace gcmcrypt::net {
namespace {

constexpr Duration kLongestPause{50};
// After a failure the name may have moved; but a dead target must not cost a lookup for each connection.
constexpr Duration kLookupAfterFailure = std::chrono::seconds(1);

int connection_error(int socket, const Address& wanted) {
  // Dialing a free port of this machine, TCP may pick that very port and connect to itself.
  if (Address::local_of(socket) == wanted) return ECONNREFUSED;
  // A peer may speak and reset at once. Reading SO_ERROR would clear that reset, and leave a clean end.
  uint8_t first = 0;
  if (recv(socket, &first, 1, MSG_PEEK) >= 0 || errno == EAGAIN) return 0;
  return errno;
}

}  // namespace

Dialer::Dialer(Loop& loop, std::shared_ptr<Destination> destination, Carries carries, Duration timeout,
               Done done)
    : loop_(loop),
      destination_(std::move(destination)),
      carries_(carries),
      deadline_(loop.now() + timeout),
      done_(std::move(done)),
      timer_(loop, [this] { on_time(); }) {
  proceed();
}

void Dialer::proceed() {
  if (!has_addresses()) return;
  while (next_ < addresses_.size()) {
    const int error = connect_to(addresses_[next_]);
    if (error == 0) {
      // An address that never answers must leave time for the others.
      return timer_.fire_after((deadline_ - loop_.now()) / static_cast<int>(addresses_.size() - next_));
    }
    // A Unix socket whose backlog is full cannot be waited for.
    if (error == EAGAIN && loop_.now() < deadline_) return retry_soon();
    note_failure(error == EAGAIN ? ETIMEDOUT : error);
  }
  destination_->refresh(kLookupAfterFailure);
  gave_up_ = true;
  timer_.fire_after({});
}

bool Dialer::has_addresses() {
  if (!addresses_.empty()) return true;
  Destination::Answer answer = destination_->answer();
  if (answer.addresses.empty()) {
    destination_->refresh(kLookupAfterFailure);
    answer = destination_->answer();
  }
  addresses_ = std::move(answer.addresses);
  if (!addresses_.empty()) return true;
  if (answer.looking && loop_.now() < deadline_) {
    retry_soon();
    return false;
  }
  errors_ = "cannot resolve " + destination_->endpoint().name + ": " +
            (answer.looking ? "timed out" : answer.error);
  return true;
}

int Dialer::connect_to(const Address& address) {
  Descriptor socket = open_socket(address.family());
  if (!socket) return errno;
  if (address.family() != AF_UNIX) tune_tcp(socket.get());
  if (carries_ == Carries::kPlaintext) set_reset_on_close(socket.get(), true);
  if (connect(socket.get(), address.get(), address.size()) != 0 && errno != EINPROGRESS) return errno;
  try {
    socket_ = std::make_unique<Socket>(loop_, std::move(socket));
  } catch (const Error&) {
    return ENOMEM;
  }
  socket_->watch({.write = true}, *this);
  return 0;
}

void Dialer::on_ready(PolledStream&, Readiness) {
  if (const int error = connection_error(socket_->number(), addresses_[next_])) {
    note_failure(error);
    return proceed();
  }
  if (next_ != 0) destination_->prefer(addresses_[next_]);
  std::exchange(done_, {})(std::move(socket_), {});
}

void Dialer::on_time() {
  if (gave_up_) return std::exchange(done_, {})(nullptr, errors_);
  if (socket_) note_failure(ETIMEDOUT);
  proceed();
}

void Dialer::note_failure(int error) {
  socket_.reset();
  if (!errors_.empty()) errors_ += "; ";
  errors_ += addresses_[next_++].text() + ": " + std::generic_category().message(error);
}

void Dialer::retry_soon() {
  timer_.fire_after(pause_);
  pause_ = std::min(2 * pause_, kLongestPause);
}

}  // namespace gcmcrypt::net
