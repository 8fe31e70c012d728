#include "daemon/peers/spare_pool.h"

#include <algorithm>

namespace gcmcrypt::daemon {

void SparePool::take_off_shelf(const Stock& entry, Shelf& shelf) {
  if (entry.last_heard) {
    shelf.spares.erase({*entry.last_heard, entry.spare.id.serial});
    --census_.spares;
  } else if (shelf.doubted.erase(entry.spare.id.serial) == 0) {
    --shelf.pending;
    --census_.pending;
  }
}

Spare SparePool::take(uint64_t serial) {
  auto node = entries_.extract(serial);
  const auto shelf = shelves_.find(*node.mapped().spare.place);
  take_off_shelf(node.mapped(), shelf->second);
  if (shelf->second.pending + shelf->second.size() == 0) shelves_.erase(shelf);
  return std::move(node.mapped().spare);
}

Spare SparePool::take_for(size_t worker, const Shelf& shelf) {
  constexpr size_t kMostLooks = 16;
  constexpr std::chrono::seconds kAsFresh{1};
  const auto [latest, freshest] = *shelf.spares.rbegin();
  auto next = shelf.spares.rbegin();
  for (size_t looks = std::min(kMostLooks, shelf.spares.size());
       looks > 0 && next->first + kAsFresh >= latest; --looks, ++next) {
    if (entries_.at(next->second).spare.id.worker == worker) return take(next->second);
  }
  return take(freshest);
}

void SparePool::reserve(Spare spare) {
  const std::lock_guard lock(mutex_);
  Shelf& shelf = shelves_[*spare.place];
  const uint64_t serial = spare.id.serial;
  entries_.emplace(serial, Stock{std::move(spare)});
  ++shelf.pending;
  ++census_.pending;
}

SparePool::Listing SparePool::list(uint64_t serial, tunnel::Time last_heard) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(serial);
  if (found == entries_.end()) return {};
  Stock& entry = found->second;
  Shelf& shelf = shelves_.at(*entry.spare.place);
  shelf.is_suspect = false;
  if (const auto waiter = waiters_.take_for(*entry.spare.place)) return {true, Claim{take(serial), *waiter}};
  if (!shelf.spares.emplace(last_heard, serial).second) return {true};
  take_off_shelf(entry, shelf);
  ++census_.spares;
  if (!entry.last_heard) entry.listed_at = Clock::now();
  entry.last_heard = last_heard;
  return {true};
}

void SparePool::doubt(uint64_t serial) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(serial);
  if (found == entries_.end()) return;
  Shelf& shelf = shelves_.at(*found->second.spare.place);
  auto node = std::set{serial}.extract(serial);  // nothing may throw between the next two steps
  take_off_shelf(found->second, shelf);
  shelf.doubted.insert(std::move(node));
  found->second.last_heard.reset();
}

Place SparePool::remove(uint64_t serial) {
  const std::lock_guard lock(mutex_);
  return entries_.contains(serial) ? take(serial).place : nullptr;
}

std::optional<Spare> SparePool::claim(const PeerId& peer, ConnectionId taker, Wait wait) {
  const std::lock_guard lock(mutex_);
  const auto shelf = shelves_.find(peer);
  if (shelf != shelves_.end() && shelf->second.is_stocked()) return take_for(taker.worker, shelf->second);
  if (wait != Wait::kNo) waiters_.add(taker, peer, wait == Wait::kToOpen);
  return std::nullopt;
}

std::optional<Spare> SparePool::claim_in_turn(ConnectionId waiter, const PeerIds& avoided,
                                              PeerHealth& health) {
  const std::lock_guard lock(mutex_);
  auto chosen = shelves_.end();
  auto next = shelves_.upper_bound(last_turn_);
  for (size_t left = shelves_.size(); left > 0; --left, ++next) {
    if (next == shelves_.end()) next = shelves_.begin();
    const auto& [peer, shelf] = *next;
    if (!shelf.is_stocked() || std::ranges::count(avoided, peer) != 0) continue;
    chosen = next;
    if (health.may_try(peer)) break;
  }
  if (chosen == shelves_.end()) {
    waiters_.add(waiter, avoided);
    return std::nullopt;
  }
  last_turn_ = chosen->first;
  return take_for(waiter.worker, chosen->second);
}

bool SparePool::stop_waiting(uint64_t serial) {
  const std::lock_guard lock(mutex_);
  return waiters_.remove(serial);
}

bool SparePool::is_awaited(const PeerId& peer) const {
  const std::lock_guard lock(mutex_);
  return waiters_.has_one_to_resume(peer);
}

void SparePool::note_unanswered(const PeerId& peer, tunnel::Time since) {
  const std::lock_guard lock(mutex_);
  const auto found = shelves_.find(peer);
  if (found == shelves_.end()) return;
  Shelf& shelf = found->second;
  shelf.is_suspect = !shelf.spares.empty() && shelf.spares.rbegin()->first <= since;
}

std::vector<Claim> SparePool::note_answer(const PeerId& peer) {
  const std::lock_guard lock(mutex_);
  std::vector<Claim> claims;
  const auto found = shelves_.find(peer);
  if (found == shelves_.end() || !std::exchange(found->second.is_suspect, false)) return claims;
  // Taking the last spare may remove the shelf.
  for (size_t left = found->second.spares.size(); left > 0; --left) {
    const auto waiter = waiters_.take_for(peer);
    if (!waiter) break;
    claims.push_back({take(found->second.spares.rbegin()->second), *waiter});
  }
  return claims;
}

std::optional<Spare> SparePool::displace_own(const PeerId& peer) {
  const std::lock_guard lock(mutex_);
  const auto found = shelves_.find(peer);
  if (found == shelves_.end() || found->second.size() == 0) return std::nullopt;
  return take(found->second.stalest());
}

std::optional<Spare> SparePool::displace_richer(size_t count) {
  const std::lock_guard lock(mutex_);
  const auto richest =
      std::ranges::max_element(shelves_, {}, [](const auto& entry) { return entry.second.size(); });
  if (richest == shelves_.end() || richest->second.size() <= count) return std::nullopt;
  return take(richest->second.stalest());
}

std::vector<Spare> SparePool::take_surplus(const PeerId& peer, size_t keep, Clock::duration age) {
  const std::lock_guard lock(mutex_);
  std::vector<Spare> surplus;
  const auto found = shelves_.find(peer);
  if (found == shelves_.end()) return surplus;
  const auto latest = Clock::now() - age;
  for (const auto& [last_heard, serial] : found->second.spares) {
    if (found->second.spares.size() - surplus.size() <= keep) break;
    if (const Stock& entry = entries_.at(serial); entry.listed_at <= latest) surplus.push_back(entry.spare);
  }
  for (const Spare& spare : surplus) take(spare.id.serial);
  return surplus;
}

SparePool::Census SparePool::census(const PeerId& peer) const {
  const std::lock_guard lock(mutex_);
  const auto found = shelves_.find(peer);
  return found == shelves_.end() ? Census() : Census{found->second.pending, found->second.spares.size()};
}

SparePool::Census SparePool::census() const {
  const std::lock_guard lock(mutex_);
  return census_;
}

}  // namespace gcmcrypt::daemon
