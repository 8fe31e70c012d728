#include "net/dialer.h"

#include <poll.h>

#include <algorithm>
#include <system_error>

#include "base/error.h"
#include "base/text.h"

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

bool has_answered(int socket) {
  pollfd entry{socket, POLLOUT, 0};
  return poll(&entry, 1, 0) == 1;
}

}  // namespace

Dialer::Dialer(Loop& loop, std::shared_ptr<Destination> destination, Carries carries, Duration timeout,
               Done done, const std::optional<Address>& first, Addresses tried)
    : loop_(loop),
      destination_(std::move(destination)),
      carries_(carries),
      timeout_(timeout),
      deadline_(loop.now() + timeout),
      done_(std::move(done)),
      timer_(loop, [this] { on_time(); }),
      address_(first),
      tried_(std::move(tried)) {
  if (!address_ && !destination_->lookup_errors().empty()) destination_->refresh(kLookupAfterFailure);
  proceed();
}

void Dialer::proceed() {
  // A name that is slow to resolve, like an address that never answers, must leave time for the others.
  const Duration left = deadline_ - loop_.now();
  const bool is_looking = destination_->is_looking();
  while (address_ || (address_ = destination_->choose(tried_, is_looking && left > timeout_ / 2))) {
    const int error = connect_to(*address_);
    if (error == 0)
      return timer_.fire_after(left /
                               static_cast<int>(std::max<size_t>(destination_->count_untried(tried_), 1)));
    // A Unix socket whose backlog is full cannot be waited for.
    if (error == EAGAIN && left > Duration::zero()) return retry_soon();
    note_failure(error == EAGAIN ? ETIMEDOUT : error);
  }
  if (is_looking && left > Duration::zero()) return retry_soon();
  for (std::string& error : destination_->lookup_errors()) errors_.push_back(std::move(error));
  destination_->refresh(kLookupAfterFailure);
  gave_up_ = true;
  timer_.fire_after({});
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

void Dialer::on_ready(PolledStream&, Readiness) try {
  if (const int error = connection_error(socket_->number(), address())) {
    note_failure(error);
    return proceed();
  }
  if (carries_ == Carries::kPlaintext) destination_->note_success(address(), Destination::Stage::kTarget);
  socket_->watch({}, *this);
  std::exchange(done_, {})(std::move(socket_), {});
} catch (const std::bad_alloc&) {
  give_up_for_memory();
}

void Dialer::on_time() try {
  if (gave_up_) {
    std::string error = joined(errors_, "; ", std::identity());
    return std::exchange(done_, {})(nullptr, std::move(error));
  }
  if (socket_) {
    // If this process was the one that stalled, the answer is waiting.
    if (has_answered(socket_->number())) return on_ready(*socket_, {});
    note_failure(ETIMEDOUT);
  }
  proceed();
} catch (const std::bad_alloc&) {
  give_up_for_memory();
}

// Its owner would otherwise wait for ever. The words are too few to need memory.
void Dialer::give_up_for_memory() { std::exchange(done_, {})(nullptr, "out of memory"); }

void Dialer::note_failure(int error) {
  socket_.reset();
  const std::string cause = std::generic_category().message(error);
  // Running out of descriptors or memory says nothing about the address.
  if (error != EMFILE && error != ENFILE && error != ENOMEM && error != ENOBUFS)
    destination_->note_failure(address(), Destination::Stage::kHandshake, cause);
  errors_.push_back(address().text() + ": " + cause);
  tried_.push_back(address());
  address_.reset();
}

void Dialer::retry_soon() {
  timer_.fire_after(pause_);
  pause_ = std::min(2 * pause_, kLongestPause);
}

}  // namespace gcmcrypt::net
