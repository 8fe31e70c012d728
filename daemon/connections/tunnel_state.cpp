#include "daemon/connections/tunnel_state.h"

namespace gcmcrypt::daemon {

using tunnel::Cause;

namespace {

constexpr std::chrono::seconds kRefusalMemory{60};

}  // namespace

Tally Tally::below(Counter& counter, uint64_t limit) {
  Tally tally;
  for (uint64_t count = counter; count < limit && !tally;) {
    if (counter.compare_exchange_weak(count, count + 1)) tally.counter_ = &counter;
  }
  return tally;
}

void Histogram::observe(std::chrono::nanoseconds duration) {
  size_t bucket = 0;
  while (std::chrono::duration<double>(duration).count() > kBounds[bucket].second) ++bucket;
  ++counts_[bucket];
  microseconds_ += static_cast<uint64_t>(duration.count()) / 1000;
}

void Handshakes::add(ConnectionId id) {
  const std::lock_guard lock(mutex_);
  workers_.emplace(id.serial, id.worker);
}

void Handshakes::remove(uint64_t serial) {
  const std::lock_guard lock(mutex_);
  workers_.erase(serial);
}

std::optional<ConnectionId> Handshakes::take_oldest_over(size_t limit) {
  const std::lock_guard lock(mutex_);
  if (workers_.size() <= limit) return std::nullopt;
  const auto oldest = workers_.extract(workers_.begin());
  return ConnectionId{oldest.key(), oldest.mapped()};
}

size_t Handshakes::size() const {
  const std::lock_guard lock(mutex_);
  return workers_.size();
}

size_t ServerKeys::first_choice(const std::string& address, size_t count) const {
  if (count < 2) return 0;
  const std::lock_guard lock(mutex_);
  const auto found = refusals_.find(address);
  if (found == refusals_.end()) return 0;
  const auto& [index, time] = found->second;
  return WireTable::Clock::now() - time < kRefusalMemory ? (index + 1) % count : 0;
}

void ServerKeys::note_refusal(const std::string& address, size_t index) {
  const std::lock_guard lock(mutex_);
  refusals_[address] = {index, WireTable::Clock::now()};
}

void ServerKeys::forget() {
  const std::lock_guard lock(mutex_);
  refusals_.clear();
}

void TunnelState::add_traffic(size_t worker, tunnel::Traffic traffic) {
  const auto add = [](Counter& counter, uint64_t bytes) {
    counter.store(counter.load(std::memory_order_relaxed) + bytes, std::memory_order_relaxed);
  };
  add(traffic_[worker].sent, traffic.sent);
  add(traffic_[worker].received, traffic.received);
}

tunnel::Traffic TunnelState::traffic() const {
  tunnel::Traffic sum;
  for (const WorkerTraffic& part : traffic_) {
    sum.sent += part.sent;
    sum.received += part.received;
  }
  return sum;
}

void TunnelState::count_failure(const tunnel::Outcome& outcome) {
  ++causes[static_cast<size_t>(outcome.cause)];
  if (outcome.has_reason()) ++abort_reasons[static_cast<size_t>(outcome.reason)];
  const bool target_is_down =
      outcome.cause == Cause::kAbortedHere && outcome.reason == tunnel::AbortReason::kTargetUnreachable;
  if (target_is_down || outcome.cause == Cause::kUnreachable) ++target_failures;
}

TunnelState::PeerCounters& TunnelState::peer_counters(const std::string& peer) {
  const std::lock_guard lock(peers_mutex_);
  return peers_[peer];
}

std::map<std::string, PeerTotals> TunnelState::peer_totals() const {
  const std::lock_guard lock(peers_mutex_);
  std::map<std::string, PeerTotals> totals;
  for (const auto& [peer, counters] : peers_)
    totals[peer] = {counters.connections, counters.sent, counters.received};
  return totals;
}

std::vector<std::pair<std::string, Counter*>> TunnelState::named_counters() {
  std::vector<std::pair<std::string, Counter*>> named = {
      {"connections", &total},
      {"post_quantum", &post_quantum_total},
      {"target_failures", &target_failures},
      {"handshake_microseconds", &handshake_duration.microseconds_}};
  const auto add_name = [&](std::string family, std::string_view member, Counter& counter) {
    named.emplace_back(family.append(member), &counter);
  };
  for (WorkerTraffic& part : traffic_) {
    add_name("bytes:", "sent", part.sent);
    add_name("bytes:", "received", part.received);
  }
  for (size_t i = 0; i < causes.size(); ++i) add_name("cause:", label(static_cast<Cause>(i)), causes[i]);
  for (size_t i = 0; i < abort_reasons.size(); ++i)
    add_name("abort:", label(static_cast<tunnel::AbortReason>(i)), abort_reasons[i]);
  for (size_t i = 0; i < Histogram::kBounds.size(); ++i)
    add_name("handshakes:", Histogram::kBounds[i].first, handshake_duration.counts_[i]);
  return named;
}

Totals TunnelState::totals() {
  Totals totals{{}, peer_totals()};
  for (const auto& [name, counter] : named_counters()) {
    if (*counter != 0) totals.counters[name] += *counter;
  }
  return totals;
}

void TunnelState::add(const Totals& totals) {
  std::map<std::string, uint64_t> left = totals.counters;
  for (const auto& [name, counter] : named_counters()) *counter += std::exchange(left[name], 0);
  for (const auto& [peer, more] : totals.peers) {
    PeerCounters& counters = peer_counters(peer);
    counters.connections += more.connections;
    counters.sent += more.sent;
    counters.received += more.received;
  }
}

Registration::~Registration() {
  if (!state_) return;
  state_->handshakes.remove(id_.serial);
  state_->wires.remove(id_.serial);
}

void Registration::end_handshake(std::shared_ptr<TunnelState> admitted_by) {
  state_->handshakes.remove(id_.serial);
  state_ = std::move(admitted_by);
}

}  // namespace gcmcrypt::daemon
