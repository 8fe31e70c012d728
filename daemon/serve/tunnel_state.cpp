#include "daemon/serve/tunnel_state.h"

namespace gcmcrypt::daemon {

using tunnel::Cause;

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

void Handshakes::remove(ConnectionId id) {
  const std::lock_guard lock(mutex_);
  workers_.erase(id.serial);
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

bool TunnelState::take_place(size_t limit) {
  uint64_t taken = places_;
  while (taken < limit) {
    if (places_.compare_exchange_weak(taken, taken + 1)) return true;
  }
  return false;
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

}  // namespace gcmcrypt::daemon
