#include "daemon/workers/spare_keeper.h"

#include <algorithm>

namespace gcmcrypt::daemon {
namespace {

using namespace std::chrono_literals;

constexpr net::Duration kShortestBackOff = 100ms;
constexpr net::Duration kLongestBackOff = 5s;
// Thousands of agents that each want more spares than a relay has room for would otherwise keep it busy.
constexpr net::Duration kRest = 2min;
constexpr net::Duration kSurveyInterval = 1s;
constexpr net::Duration kSurplusLife = 10s;
constexpr size_t kMostDials = 256;  // at once, so that a burst does not trip a NAT's limits
constexpr size_t kMostSurplus = 256;

}  // namespace

SpareKeeper::SpareKeeper(net::Loop& loop, WorkerPool& workers)
    : loop_(loop), workers_(workers), timer_(loop, [this] { survey(); }) {}

void SpareKeeper::set_tunnel(std::shared_ptr<const Tunnel> tunnel) {
  tunnel_ = std::move(tunnel);
  start_afresh();
}

void SpareKeeper::start_afresh() {
  for (auto& [peer, site] : sites_) site = {site.address};
  wake();
}

void SpareKeeper::wake_at(net::Time time) {
  if (time >= armed_for_) return;
  armed_for_ = time;
  timer_.fire_after(time - loop_.now());
}

void SpareKeeper::survey() {
  armed_for_ = tunnel::kNever;
  net::Destination& destination = *far_ends(*tunnel_);
  wake_at(loop_.now() + kSurveyInterval);
  if (!destination.lookup_errors().empty()) destination.refresh(kLongestBackOff);
  if (destination.is_looking()) wake_at(loop_.now() + kShortestBackOff);

  const net::Addresses addresses = destination.addresses();
  for (const net::Address& address : addresses) sites_.try_emplace(PeerId::of_server(address), Site{address});
  SparePool& pool = tunnel_->state->spare_pool;
  for (auto next = sites_.begin(); next != sites_.end();) {
    auto& [peer, site] = *next;
    const bool is_wanted = std::ranges::count(addresses, site.address) != 0;
    const size_t keep = is_wanted ? tunnel_->config.spare_connections : 0;
    const bool is_settled = pool.census(peer).pending == 0;
    for (const Spare& spare : pool.take_surplus(peer, keep, keep != 0 ? kSurplusLife : 0s))
      workers_.retire(spare.id);
    if (is_wanted) replenish(site);
    next = !is_wanted && is_settled ? sites_.erase(next) : std::next(next);
  }
}

void SpareKeeper::replenish(Site& site) {
  if (workers_.duty() != Duty::kServing) return;
  if (loop_.now() < site.back_off.until) return wake_at(site.back_off.until);
  const SparePool& pool = tunnel_->state->spare_pool;
  const size_t level = tunnel_->config.spare_connections;
  auto [pending, spares] = pool.census(PeerId::of_server(site.address));
  if (spares >= level + kMostSurplus) site.owed = 0;
  if (spares != 0 && loop_.now() < site.rests_until) return;
  // While an address fails, one dial at a time finds out when it is back.
  const size_t most = site.back_off.pause == 0s ? kMostDials : 1;
  for (; pending < most && (site.owed != 0 || pending + spares < level); ++pending) {
    // One that stalls must not keep the tunnel from its other addresses.
    if (pending != 0 && pool.census().pending >= kMostDials) return;
    if (!workers_.dial_spare(tunnel_, site.address)) return;
    site.owed -= std::min<size_t>(site.owed, 1);
    site.last_dial = loop_.now();
  }
}

void SpareKeeper::on_event(const SpareEvent& event) {
  const auto found = sites_.find(PeerId::of_server(event.address));
  if (found == sites_.end()) return;
  Site& site = found->second;
  const net::Time now = loop_.now();
  site.rests_until = {};
  switch (event.kind) {
    case SpareEvent::Kind::kAgreed:
      if (site.back_off.pause != 0s) site.back_off = {};
      break;
    case SpareEvent::Kind::kFailed:
      site.owed = 0;
      if (now < site.back_off.until) break;  // one of several that were dialled together
      site.back_off.lengthen(now, kShortestBackOff, kLongestBackOff);
      site.back_off.until = std::max(site.back_off.until, now + kShortestBackOff);
      if (site.back_off.pause == kLongestBackOff) site.rests_until = now + net::jittered(kRest);
      far_ends(*tunnel_)->refresh(kLongestBackOff);
      break;
    case SpareEvent::Kind::kUsed:
      // In a burst, an agent dials two spares for each that is used. One missing spare is not yet a burst.
      if (tunnel_->config.mode == TunnelMode::kAgent) {
        const size_t spares = tunnel_->state->spare_pool.census(found->first).spares;
        const bool is_low = spares == 0 || spares + 1 < tunnel_->config.spare_connections;
        site.owed = std::min(site.owed + (is_low ? 2 : 1), kMostDials);
      }
      break;
    case SpareEvent::Kind::kLost:
      // A peer that grants spares and drops them at once must not make us spin.
      site.back_off.until = std::max(site.back_off.until, site.last_dial + kShortestBackOff);
      break;
  }
  if (far_ends(*tunnel_)->has(site.address)) replenish(site);
}

}  // namespace gcmcrypt::daemon
