#include "daemon/datagrams/sources.h"

#include <algorithm>

#include "base/random.h"
#include "daemon/peers/roster.h"

namespace gcmcrypt::daemon {
namespace {

// So that each source's go out together, in their order. Clang rejects the stable_sort of GCC 12's library.
void group_by_source(std::span<Datagram> datagrams) {
  if (std::ranges::is_sorted(datagrams, {}, &Datagram::source)) return;
  const std::vector<Datagram> arrived(datagrams.begin(), datagrams.end());
  std::vector<std::pair<uint64_t, const Datagram*>> order;
  order.reserve(arrived.size());
  for (const Datagram& datagram : arrived) order.emplace_back(datagram.source, &datagram);
  std::ranges::sort(order);
  for (size_t i = 0; i < order.size(); ++i) datagrams[i] = *order[i].second;
}

}  // namespace

Sources::Sources(TunnelState& state) : state_(state) { fill_random(instance_); }

size_t Sources::size() const {
  const std::lock_guard lock(mutex_);
  return table_.size();
}

void Sources::configure(const Tunnel& tunnel) {
  const std::lock_guard lock(mutex_);
  limits_ = limits_of(tunnel);
  if (!tunnel.config.has_target()) limits_.per_peer = SIZE_MAX;
  idle_timeout_ = tunnel.config.timeouts.idle;
}

void Sources::sweep() {
  const std::lock_guard lock(mutex_);
  const Clock::time_point now = Clock::now();
  begin_sweep();
  for (const SourcePointer& source : table_.all()) {
    const auto idle = std::chrono::duration_cast<tunnel::Duration>(now - source->last_used);
    if (!review(*source, now) || (idle_timeout_.count() != 0 && idle >= idle_timeout_))
      table_.remove(*source);
  }
}

void Sources::close() {
  const std::lock_guard lock(mutex_);
  while (table_.evict_from_richest()) {
  }
}

SavedSources Sources::save() const {
  const std::lock_guard lock(mutex_);
  SavedSources saved{instance_, last_serial_};
  for (const SourcePointer& source : table_.all()) {
    saved.sources.push_back({source->id, source->key, source->peer,
                             std::chrono::duration_cast<tunnel::Duration>(Clock::now() - source->last_used),
                             source->place ? source->socket->number() : -1});
  }
  return saved;
}

void Sources::restore(const SavedSources& saved) {
  const std::lock_guard lock(mutex_);
  instance_ = saved.instance;
  last_serial_ = saved.last_serial;
  for (const SavedSource& old : saved.sources) {
    const auto source = std::make_shared<Source>(
        Source{.id = old.id, .key = old.key, .peer = old.peer, .last_used = Clock::now() - old.idle});
    if (revive(*source, Descriptor(old.socket))) table_.add(source);
  }
}

void Sources::make_room_for(const std::string& peer) {
  while (table_.count_of(peer) >= limits_.per_peer) table_.evict_from(peer);
  while (table_.size() >= limits_.total) table_.evict_from_richest();
}

void Sources::count_dropped(DropReason reason, size_t count) {
  if (count != 0) state_.datagrams_dropped[static_cast<size_t>(reason)] += count;
}

Sources::Batch Sources::receive(uint64_t tag, size_t most) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<UdpSocket> socket = socket_of(tag);
  lock.unlock();
  if (!socket) return {};
  const auto [batch, error] = socket->receive(most);
  // A socket that has overflowed is full, and gives a full batch or a large one.
  if (batch.size() == most || (!batch.empty() && batch.front().payload.size() > 2 * kKiB))
    count_dropped(DropReason::kOverflow, socket->take_overflows());
  if (error != 0) {
    count_dropped(DropReason::kUnreachable, 1);
    lock.lock();
    note_error(tag, error);
  }
  return batch;
}

// Sockets take turns, a batch at a time.
template <class Take>
bool Sources::read(Tap& tap, size_t enough, size_t room, const Take& take) {
  std::array<uint64_t, UdpSocket::kBatch> tags;
  size_t taken = 0;
  for (bool is_empty = false; !is_empty;) {
    const std::span<const uint64_t> ready = tap.sockets->ready(tags);
    is_empty = ready.size() < tags.size();
    for (size_t left = ready.size(); left > 0; --left) {
      if (taken >= std::min(enough, room)) return false;
      const uint64_t tag = ready[tap.turn++ % ready.size()];
      const size_t most =
          std::clamp<size_t>((room - taken) / (kDatagramHeader + tap.largest), 1, tags.size());
      const Batch batch = receive(tag, most);
      is_empty &= batch.size() < most;
      taken += std::max<size_t>(batch.size(), 1) * kDatagramHeader;
      if (batch.empty()) continue;
      tap.largest = 0;
      for (const UdpSocket::Incoming& datagram : batch) {
        taken += datagram.payload.size();
        tap.largest = std::max(tap.largest, datagram.payload.size());
      }
      take(tag, batch);
    }
  }
  return true;
}

bool Sources::collect(Tap& tap, Bytes& out, size_t enough, size_t room) {
  return read(tap, enough, room, [&](uint64_t tag, Batch batch) {
    std::array<uint64_t, UdpSocket::kBatch> ids;
    {
      const std::lock_guard lock(mutex_);
      identify(tag, batch, std::span(ids).first(batch.size()));
    }
    size_t sent = 0;
    for (size_t i = 0; i < batch.size(); ++i) {
      if (ids[i] == 0 || batch[i].payload.size() > kLargestDatagram) {
        count_dropped(ids[i] == 0 ? DropReason::kNoSource : DropReason::kTooLarge, 1);
      } else {
        append_frame(out, {ids[i], batch[i].payload});
        ++sent;
      }
    }
    state_.datagrams_sent += sent;
  });
}

// A flood may come as fast as it is read, so this stops after what full buffers could have held.
void Sources::discard(Tap& tap, DropReason reason) {
  constexpr size_t kRounds = 128;
  for (size_t round = 0; round < kRounds; ++round) {
    const auto count = [&](uint64_t, Batch batch) { count_dropped(reason, batch.size()); };
    if (read(tap, 2 * kKiB, SIZE_MAX, count)) return;
  }
}

bool Sources::deliver(const Tap& tap, std::span<Datagram> datagrams) {
  group_by_source(datagrams);
  const Clock::time_point now = Clock::now();
  std::vector<SourcePointer> run;  // which share a socket
  std::vector<UdpSocket::Outgoing> outgoing;
  outgoing.reserve(datagrams.size());
  const auto send_run = [&] {
    if (run.empty()) return;
    const auto [count, error] = run.front()->socket->send(outgoing);
    count_dropped(error == EAGAIN ? DropReason::kOverflow : DropReason::kUnreachable, count);
    if (error != 0) {
      const std::lock_guard lock(mutex_);
      note_error(run.front()->serial, error);
    }
    run.clear();
    outgoing.clear();
  };
  while (!datagrams.empty()) {
    const uint64_t id = datagrams.front().source;
    const std::span<const Datagram> own(datagrams.begin(),
                                        std::ranges::upper_bound(datagrams, id, {}, &Datagram::source));
    datagrams = datagrams.subspan(own.size());
    std::unique_lock lock(mutex_);
    if (!is_current(tap)) return false;
    const SourcePointer source = source_for(tap, id, now);
    lock.unlock();
    state_.datagrams_received += own.size();
    if (!source) {
      count_dropped(DropReason::kNoSource, own.size());
      continue;
    }
    if (!run.empty() && run.front()->socket != source->socket) send_run();
    run.push_back(source);
    for (const Datagram& datagram : own)
      outgoing.push_back({source->place ? nullptr : &source->path, datagram.payload});
  }
  send_run();
  return true;
}

}  // namespace gcmcrypt::daemon
