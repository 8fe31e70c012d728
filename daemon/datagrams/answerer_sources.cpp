#include "daemon/datagrams/answerer_sources.h"

#include "daemon/log.h"
#include "daemon/peers/tunnel_state.h"

namespace gcmcrypt::daemon {
namespace {

// A target need not answer, so one counts as working once nothing has refused it for this long.
constexpr std::chrono::seconds kTargetTrial{1};
constexpr std::chrono::seconds kPortRest{10};
// Only in a flood have so many ports just been used that this many tries find no other.
constexpr int kMostPortTries = 8;

bool is_unreachable(int error) {
  return error == ECONNREFUSED || error == EHOSTUNREACH || error == ENETUNREACH || error == EACCES ||
         error == EADDRNOTAVAIL || error == EAFNOSUPPORT;
}

}  // namespace

void AnswererSources::configure(const Tunnel& tunnel) {
  Sources::configure(tunnel);
  const std::lock_guard lock(mutex_);
  name_ = tunnel.config.name;
  destination_ = tunnel.destination;
}

void AnswererSources::attach(const Tap& tap) {
  const std::lock_guard lock(mutex_);
  newest_taps_[tap.opener] = &tap;
  for (const SourcePointer& source : table_.starting_with(tap.opener)) {
    if (const auto old = source->watcher.lock()) old->remove(*source->socket);
    source->watcher = tap.sockets;
    if (!tap.sockets->add(*source->socket, source->serial)) table_.remove(*source);
  }
}

void AnswererSources::detach(const Tap& tap) {
  const std::lock_guard lock(mutex_);
  if (is_current(tap)) newest_taps_.erase(tap.opener);
}

bool AnswererSources::is_current(const Tap& tap) const {
  const auto found = newest_taps_.find(tap.opener);
  return found != newest_taps_.end() && found->second == &tap;
}

std::shared_ptr<UdpSocket> AnswererSources::socket_of(uint64_t tag) {
  const SourcePointer source = table_.use(tag, Clock::now());
  return source ? source->socket : nullptr;
}

void AnswererSources::identify(uint64_t tag, Batch, std::span<uint64_t> ids) {
  const SourcePointer source = table_.use(tag, Clock::now());
  std::ranges::fill(ids, source ? source->id : 0);
}

SourcePointer AnswererSources::source_for(const Tap& tap, uint64_t id, Clock::time_point now) {
  if (SourcePointer known = table_.use(key_.assign(tap.opener).append(as_text(big_endian(id))), now))
    return known;
  make_room_for(tap.peer);
  SourcePointer source = std::make_shared<Source>(Source{.serial = ++last_serial_,
                                                         .id = id,
                                                         .key = key_,
                                                         .peer = tap.peer,
                                                         .last_used = now,
                                                         .watcher = tap.sockets,
                                                         .on_trial_since = now});
  // The table has its own limit, so this asks only for a descriptor.
  do {
    source->place = state_.quota->admit_application(Quota::Limits()).place;
  } while (!source->place && table_.evict_from_richest());
  if (!source->place || !connect(*source) || !tap.sockets->add(*source->socket, source->serial))
    return nullptr;
  table_.add(source);
  return source;
}

// A port that another source has just had may still get replies that were meant for that one.
bool AnswererSources::open_socket(Source& source) {
  const Clock::time_point now = Clock::now();
  for (int tries = 1;; ++tries) {
    source.socket.reset();
    source.socket = UdpSocket::connected_to(source.target);
    if (!source.socket) return false;
    source.port = net::Address::local_of(source.socket->number()).port();
    if (now < ports_[source.port] && tries < kMostPortTries) continue;
    ports_[source.port] = now + kPortRest;
    return true;
  }
}

// To try a target that has failed would cost a datagram, so none is tried while another works.
bool AnswererSources::connect(Source& source) {
  net::Addresses avoided = destination_->addresses();
  if (avoided.empty()) destination_->refresh(kTargetTrial);
  std::erase_if(avoided,
                [&](const net::Address& address) { return !destination_->is_on_trial(address, {}); });
  while (const std::optional<net::Address> target = destination_->choose(avoided, false)) {
    source.target = *target;
    // EAGAIN means that the system is out of ports.
    if (open_socket(source) || (errno == EAGAIN && table_.evict_from_richest() && open_socket(source)))
      return true;
    if (const int error = errno; is_unreachable(error)) {
      pass_over(*target, error);
      avoided.push_back(*target);
    } else {
      log_limited(Level::kError, name_ + ": source",
                  name_ + ": cannot open a socket: " + tunnel::error_text(error));
      break;
    }
  }
  return false;
}

// Its next datagram gets a new socket, perhaps to another target.
void AnswererSources::note_error(uint64_t serial, int error) {
  const SourcePointer source = is_unreachable(error) ? table_.use(serial, Clock::now()) : nullptr;
  if (!source) return;
  pass_over(source->target, error);
  table_.remove(*source);
}

void AnswererSources::pass_over(const net::Address& target, int error) {
  const std::string cause = tunnel::error_text(error);
  ++state_.target_failures;
  destination_->note_failure(target, net::Destination::Stage::kTarget, cause);
  log_limited(Level::kWarning, name_ + ": target_unreachable",
              name_ + ": target unreachable: udp:" + target.text() + ": " + cause);
}

void AnswererSources::begin_sweep() {
  targets_ = destination_->addresses();
  std::erase_if(ports_, [now = Clock::now()](const auto& port) { return port.second <= now; });
}

// A busy source is never idle, and must still follow a reload or a name that has moved.
bool AnswererSources::review(Source& source, Clock::time_point now) {
  if (source.on_trial_since && now - *source.on_trial_since >= kTargetTrial) {
    source.on_trial_since.reset();
    // Without a carrier, nothing would have read a refusal.
    if (!source.watcher.expired())
      destination_->note_success(source.target, net::Destination::Stage::kTarget);
  }
  if (now - source.last_used < kPortRest) ports_[source.port] = source.last_used + kPortRest;
  return targets_.empty() || std::ranges::count(targets_, source.target) != 0;
}

bool AnswererSources::revive(Source& source, Descriptor socket) {
  if (!socket) return false;
  source.serial = ++last_serial_;
  source.target = net::Address::peer_of(socket.get());
  source.port = net::Address::local_of(socket.get()).port();
  source.socket = std::make_shared<UdpSocket>(std::move(socket));
  source.place = state_.quota->admit_application().place;
  return true;
}

}  // namespace gcmcrypt::daemon
