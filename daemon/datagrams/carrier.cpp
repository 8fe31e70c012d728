#include "daemon/datagrams/carrier.h"

#include "base/text.h"
#include "daemon/datagrams/opener_sources.h"
#include "daemon/peers/roster.h"

namespace gcmcrypt::daemon {
namespace {

// Until then, an acknowledgement waits for datagrams to go with.
constexpr net::Duration kDatagramAckDelay{10};
constexpr size_t kDatagramAckSize = 32 * kKiB;
constexpr net::Duration kProgressInterval{500};

}  // namespace

Carrier::Alarm::Alarm(net::Loop& loop, net::Duration delay, net::Task task)
    : delay_(delay), timer_(loop, [this, work = std::move(task)] {
        is_set_ = false;
        work();
      }) {}

void Carrier::Alarm::start() {
  if (!std::exchange(is_set_, true)) timer_.fire_after(delay_);
}

void Carrier::Alarm::stop() {
  if (std::exchange(is_set_, false)) timer_.stop();
}

CarrierState Carrier::answering(const tunnel::Parties& parties, const PeerId& peer) {
  return {.key = std::string(as_text(parties.peer.value_or(keys::PublicKey{}).bytes)), .peer = peer.bytes};
}

Carrier::Carrier(net::Loop& loop, const Tunnel& tunnel, CarrierState state)
    : loop_(loop),
      sources_(*tunnel.state->sources),
      patience_(std::max<net::Duration>(tunnel.config.timeouts.connect, std::chrono::seconds(1))),
      state_(std::move(state)),
      tap_{sources_.make_set(), state_.peer},
      acknowledgement_(loop, kDatagramAckDelay,
                       [this] {
                         must_acknowledge_ = true;
                         follow();
                       }),
      backlog_(loop, kLongestQueue, [this] { shed(); }),
      progress_(loop, kProgressInterval, [this] { check_progress(); }) {
  if (tunnel.config.initiates()) {
    // An upgrade may bring another list, which this wire would never follow.
    const std::string listed = joined(far_ends(tunnel)->endpoints(), " ", std::mem_fn(&net::Endpoint::text));
    state_.has_ended |= !state_.far_ends.empty() && state_.far_ends != listed;
    state_.far_ends = listed;
  }
  if (auto* opener = dynamic_cast<OpenerSources*>(&sources_)) {
    if (!state_.has_ended) occupancy_ = opener->occupy();
    polled_ = Descriptor(fcntl(tap_.sockets->number(), F_DUPFD_CLOEXEC, 0));
    if (!polled_) throw system_error("cannot watch for datagrams");
  }
  poller_.emplace(loop, polled_ ? polled_.get() : tap_.sockets->number(), [this](net::Readiness) { wake(); });
  if (state_.framing.peer()) attach();
}

void Carrier::attach() {
  tap_.opener = state_.key + std::string(as_text(*state_.framing.peer()));
  sources_.attach(tap_);
}

void Carrier::watch(net::Readiness wanted, Watcher& watcher) {
  watcher_ = &watcher;
  is_read_ = wanted.read;
  follow();
}

// Waits for whatever can happen next.
void Carrier::follow() {
  if (!poller_) return;
  const Framing& framing = state_.framing;
  const bool takes_datagrams = is_read_ && framing.room(loop_.now()) != 0;
  if (!takes_datagrams && !state_.has_ended) backlog_.start();
  if (framing.owed() != 0) acknowledgement_.start();
  if (framing.in_flight() != 0) progress_.start();
  const bool has_own_bytes =
      !framing.has_sent() || !state_.unread.empty() || must_acknowledge_ || state_.has_ended;
  poller_->watch({.read = takes_datagrams});
  due_.set((is_read_ && has_own_bytes) || (takes_datagrams && backlog_.is_set()));
}

tunnel::Transfer Carrier::read(std::span<const MutableBytes> pieces) {
  thread_local Bytes fresh;
  fresh.clear();
  if (state_.unread.empty()) {
    if (state_.has_ended) return {.end = true};
    gather(fresh, pieces.size() * pieces.front().size());
  }
  ByteView left = state_.unread.empty() ? fresh : state_.unread;
  const size_t size = left.size();
  for (const MutableBytes piece : pieces) {
    const ByteView part = left.first(std::min(left.size(), piece.size()));
    std::ranges::copy(part, piece.begin());
    left = left.subspan(part.size());
  }
  state_.unread = Bytes(left.begin(), left.end());
  return {.size = size - state_.unread.size()};
}

void Carrier::gather(Bytes& out, size_t enough) {
  Framing& framing = state_.framing;
  // HELLO goes alone, to time a round trip that no queue has lengthened.
  if (!framing.has_sent()) {
    append_frame(out, {0, sources_.instance()});
  } else if (const size_t room = framing.room(loop_.now()); room != 0) {
    if (sources_.collect(tap_, out, enough, room)) backlog_.stop();
  }
  framing.note_sent(out.size(), loop_.now());
  if (framing.owed() == 0 || (out.empty() && !must_acknowledge_)) return;
  framing.append_ack(out);
  must_acknowledge_ = false;
  acknowledgement_.stop();
}

// It takes everything. What a socket has no room for is dropped.
tunnel::Transfer Carrier::write(std::span<const ByteView> pieces) {
  thread_local std::vector<Datagram> datagrams;
  Framing& framing = state_.framing;
  size_t size = 0;
  for (const ByteView piece : pieces) {
    size += piece.size();
    if (failure_) continue;
    datagrams.clear();
    const std::string_view violation = framing.receive(piece, loop_.now(), datagrams);
    if (framing.peer() && tap_.opener.empty()) {
      attach();
      // These replies have waited since the opener's last wire.
      if (!polled_) sources_.discard(tap_, DropReason::kNoWire);
    }
    if (!sources_.deliver(tap_, datagrams))
      failure_ = {.cause = tunnel::Cause::kWireLost, .detail = "the peer has moved to a newer wire"};
    if (!violation.empty())
      failure_ = {.cause = tunnel::Cause::kProtocolError, .detail = std::string(violation)};
  }
  must_acknowledge_ |= framing.owed() >= kDatagramAckSize;
  return {.size = size};
}

int Carrier::shut_down() {
  state_.has_ended = true;
  occupancy_.reset();
  return 0;
}

void Carrier::shed() {
  if (state_.has_ended) return;
  sources_.discard(tap_, state_.framing.peer() ? DropReason::kSlowWire : DropReason::kNoWire);
  follow();
}

// It counts checks rather than time, since it may be this process that was stopped.
void Carrier::check_progress() {
  const Framing& framing = state_.framing;
  const bool has_moved = std::exchange(acknowledged_, framing.acknowledged()) != framing.acknowledged();
  stalled_for_ = has_moved || framing.in_flight() == 0 ? net::Duration() : stalled_for_ + kProgressInterval;
  if (stalled_for_ < patience_) return follow();
  failure_ = {.cause = tunnel::Cause::kSilence,
              .detail = "nothing acknowledged its datagrams within connect_timeout"};
  watcher_->on_ready(*this, {});
}

void Carrier::close() {
  if (!poller_) return;
  poller_.reset();
  due_.set(false);
  for (Alarm* alarm : {&acknowledgement_, &backlog_, &progress_}) alarm->stop();
  sources_.detach(tap_);
  occupancy_.reset();
}

}  // namespace gcmcrypt::daemon
