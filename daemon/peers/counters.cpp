#include "daemon/peers/counters.h"

namespace gcmcrypt::daemon {

using tunnel::Cause;

void Histogram::observe(std::chrono::nanoseconds duration) {
  size_t bucket = 0;
  while (std::chrono::duration<double>(duration).count() > kBounds[bucket].second) ++bucket;
  ++counts[bucket];
  microseconds += static_cast<uint64_t>(duration.count()) / 1000;
}

void Counters::add_traffic(size_t worker, tunnel::Traffic traffic) {
  const auto add = [](Counter& counter, uint64_t bytes) {
    counter.store(counter.load(std::memory_order_relaxed) + bytes, std::memory_order_relaxed);
  };
  add(traffic_[worker].sent, traffic.sent);
  add(traffic_[worker].received, traffic.received);
}

tunnel::Traffic Counters::traffic() const {
  tunnel::Traffic sum;
  for (const WorkerTraffic& part : traffic_) {
    sum.sent += part.sent;
    sum.received += part.received;
  }
  return sum;
}

void Counters::count_failure(const tunnel::Outcome& outcome) {
  ++causes[static_cast<size_t>(outcome.cause)];
  if (outcome.has_reason()) ++abort_reasons[static_cast<size_t>(outcome.reason)];
  const bool target_is_down =
      outcome.cause == Cause::kAbortedHere && outcome.reason == tunnel::AbortReason::kTargetUnreachable;
  if (target_is_down || outcome.cause == Cause::kUnreachable) ++target_failures;
}

Counters::PeerCounters& Counters::peer_counters(const std::string& peer) {
  const std::lock_guard lock(peers_mutex_);
  return peers_[peer];
}

std::map<std::string, PeerTotals> Counters::peer_totals() const {
  const std::lock_guard lock(peers_mutex_);
  std::map<std::string, PeerTotals> totals;
  for (const auto& [peer, counters] : peers_)
    totals[peer] = {counters.connections, counters.sent, counters.received};
  return totals;
}

std::vector<std::pair<std::string, Counter*>> Counters::named_counters() {
  std::vector<std::pair<std::string, Counter*>> named = {
      {"connections", &total},
      {"post_quantum", &post_quantum_total},
      {"resumes", &resumes},
      {"target_failures", &target_failures},
      {"datagrams:sent", &datagrams_sent},
      {"datagrams:received", &datagrams_received},
      {"handshake_microseconds", &handshake_duration.microseconds}};
  const auto add_name = [&](std::string family, std::string_view member, Counter& counter) {
    named.emplace_back(family.append(member), &counter);
  };
  for (WorkerTraffic& part : traffic_) {
    add_name("bytes:", "sent", part.sent);
    add_name("bytes:", "received", part.received);
  }
  for (size_t i = 0; i < kDropLabels.size(); ++i) add_name("dropped:", kDropLabels[i], datagrams_dropped[i]);
  for (size_t i = 0; i < causes.size(); ++i) add_name("cause:", label(static_cast<Cause>(i)), causes[i]);
  for (size_t i = 0; i < abort_reasons.size(); ++i)
    add_name("abort:", label(static_cast<tunnel::AbortReason>(i)), abort_reasons[i]);
  for (size_t i = 0; i < Histogram::kBounds.size(); ++i)
    add_name("handshakes:", Histogram::kBounds[i].first, handshake_duration.counts[i]);
  return named;
}

Totals Counters::totals() {
  Totals totals{{}, peer_totals()};
  for (const auto& [name, counter] : named_counters()) {
    if (*counter != 0) totals.counters[name] += *counter;
  }
  return totals;
}

void Counters::add(const Totals& totals) {
  std::map<std::string, uint64_t> left = totals.counters;
  for (const auto& [name, counter] : named_counters()) *counter += std::exchange(left[name], 0);
  for (const auto& [peer, more] : totals.peers) {
    PeerCounters& counters = peer_counters(peer);
    counters.connections += more.connections;
    counters.sent += more.sent;
    counters.received += more.received;
  }
}

}  // namespace gcmcrypt::daemon
