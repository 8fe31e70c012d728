#include "daemon/peers/wire_table.h"

#include <algorithm>

namespace gcmcrypt::daemon {
namespace {

bool contains(const WireTable::Groups& groups, const std::string& group) {
  return std::find(groups.begin(), groups.end(), group) != groups.end();
}

}  // namespace

WireTable::Verdict WireTable::judge(const std::string& group, Limits limits) const {
  const auto found = groups_.find(group);
  if (found != groups_.end() && found->second.size >= limits.per_group) return Verdict::kGroupFull;
  return entries_.size() >= limits.total ? Verdict::kFull : Verdict::kAdmitted;
}

WireTable::Entry& WireTable::insert(ConnectionId id, const std::string& group) {
  const auto place = groups_.try_emplace(group).first;
  const auto [entry, is_new] = entries_.try_emplace(id.serial, Entry{id.worker, place});
  if (is_new) ++place->second.size;
  return entry->second;
}

void WireTable::set_use(uint64_t serial, Entry& entry, Use use) {
  Group& group = entry.group->second;
  if (use == Use::kSpare) group.spares.emplace(entry.last_heard, serial);
  if (entry.use == Use::kSpare) group.spares.erase({entry.last_heard, serial});
  const auto recount = [&](size_t& count, Use counted) {
    if (use == counted) ++count;
    if (entry.use == counted) --count;
  };
  recount(group.pending, Use::kPending);
  recount(census_.pending, Use::kPending);
  recount(census_.spares, Use::kSpare);
  entry.use = use;
}

ConnectionId WireTable::erase(uint64_t serial) {
  auto node = entries_.extract(serial);
  Entry& entry = node.mapped();
  set_use(serial, entry, Use::kBusy);
  if (--entry.group->second.size == 0) groups_.erase(entry.group);
  return {serial, entry.worker};
}

ConnectionId WireTable::transfer(uint64_t serial, ConnectionId taker) {
  insert(taker, entries_.at(serial).group->first);
  return erase(serial);
}

std::optional<WireTable::Match> WireTable::offer_to_waiters(uint64_t serial, const std::string& group) {
  const auto waiter = std::find_if(waiters_.begin(), waiters_.end(), [&](const auto& candidate) {
    return !contains(candidate.second.avoided, group);
  });
  if (waiter == waiters_.end()) return std::nullopt;
  const ConnectionId taker{waiter->first, waiter->second.worker};
  const ConnectionId spare = transfer(serial, taker);
  waiters_.erase(waiter);
  return Match{spare, taker};
}

WireTable::Admission WireTable::admit(ConnectionId id, const std::string& group, Limits limits) {
  const std::lock_guard lock(mutex_);
  if (const auto found = entries_.find(id.serial); found != entries_.end()) {
    set_use(id.serial, found->second, Use::kBusy);
    return {};
  }
  Admission admission{judge(group, limits)};
  if (admission.verdict != Verdict::kAdmitted) {
    if (census_.spares == 0) return admission;
    const auto has_fewer = [](const auto& a, const auto& b) {
      return a.second.spares.size() < b.second.spares.size();
    };
    const auto donor = admission.verdict == Verdict::kGroupFull
                           ? groups_.find(group)
                           : std::max_element(groups_.begin(), groups_.end(), has_fewer);
    if (donor->second.spares.empty()) return admission;
    admission = {.displaced = erase(donor->second.spares.begin()->second)};
  }
  insert(id, group);
  return admission;
}

WireTable::Verdict WireTable::reserve(ConnectionId id, const std::string& group, Limits limits) {
  const std::lock_guard lock(mutex_);
  const Verdict verdict = judge(group, limits);
  if (verdict == Verdict::kAdmitted) set_use(id.serial, insert(id, group), Use::kPending);
  return verdict;
}

WireTable::Listing WireTable::list_spare(uint64_t serial, tunnel::Time last_heard) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(serial);
  if (found == entries_.end()) return {};
  Entry& entry = found->second;
  entry.group->second.is_suspect = false;
  if (const auto match = offer_to_waiters(serial, entry.group->first)) return {true, match->waiter};
  if (entry.use != Use::kSpare) entry.listed_at = Clock::now();
  set_use(serial, entry, Use::kBusy);
  entry.last_heard = last_heard;
  set_use(serial, entry, Use::kSpare);
  return {true};
}

void WireTable::remove(uint64_t serial) {
  const std::lock_guard lock(mutex_);
  if (entries_.contains(serial)) erase(serial);
  waiters_.erase(serial);
}

std::optional<ConnectionId> WireTable::claim(ConnectionId taker, const std::string& group) {
  const std::lock_guard lock(mutex_);
  const auto found = groups_.find(group);
  if (found == groups_.end() || found->second.spares.empty() || found->second.is_suspect) return std::nullopt;
  return transfer(found->second.spares.rbegin()->second, taker);
}

WireTable::Claim WireTable::claim_in_turn(ConnectionId taker, const Groups& avoided) {
  const std::lock_guard lock(mutex_);
  const auto now = Clock::now();
  bool is_hopeful = avoided.empty();
  auto chosen = groups_.end();
  auto next = groups_.upper_bound(last_turn_);
  for (size_t left = groups_.size(); left > 0; --left, ++next) {
    if (next == groups_.end()) next = groups_.begin();
    if (contains(avoided, next->first)) continue;
    is_hopeful = true;
    if (next->second.spares.empty() || next->second.is_suspect) continue;
    chosen = next;
    if (next->second.pass_over.may_try(now)) break;
  }
  if (chosen != groups_.end()) {
    last_turn_ = chosen->first;
    chosen->second.pass_over.note_try(now);
    return {transfer(chosen->second.spares.rbegin()->second, taker)};
  }
  if (is_hopeful) waiters_.emplace(taker.serial, Waiter{taker.worker, avoided});
  return {.waits = is_hopeful};
}

std::string WireTable::group_of(uint64_t serial) const {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(serial);
  return found == entries_.end() ? "" : found->second.group->first;
}

std::vector<WireTable::Match> WireTable::note_target(const std::string& name, bool answers) {
  const std::lock_guard lock(mutex_);
  const auto found = groups_.find(name);
  if (found == groups_.end()) return {};
  Group& group = found->second;
  group.is_suspect = false;
  if (answers) {
    group.pass_over.note_success();
  } else {
    group.pass_over.note_failure(Clock::now());
  }
  std::vector<Match> matches;
  while (!group.spares.empty()) {
    const auto match = offer_to_waiters(group.spares.rbegin()->second, name);
    if (!match) break;
    matches.push_back(*match);
  }
  return matches;
}

void WireTable::note_unanswered(uint64_t taker, tunnel::Time since) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(taker);
  if (found == entries_.end()) return;
  Group& group = found->second.group->second;
  group.is_suspect = !group.spares.empty() && group.spares.rbegin()->first <= since;
}

std::vector<ConnectionId> WireTable::take_surplus(const std::string& group, size_t keep,
                                                  Clock::duration age) {
  const std::lock_guard lock(mutex_);
  std::vector<ConnectionId> surplus;
  const auto found = groups_.find(group);
  if (found == groups_.end()) return surplus;
  const auto latest = Clock::now() - age;
  for (const auto& [last_heard, serial] : found->second.spares) {
    if (found->second.spares.size() - surplus.size() <= keep) break;
    if (const Entry& entry = entries_.at(serial); entry.listed_at <= latest)
      surplus.push_back({serial, entry.worker});
  }
  for (const ConnectionId id : surplus) erase(id.serial);
  return surplus;
}

WireTable::Census WireTable::census(const std::string& group) const {
  const std::lock_guard lock(mutex_);
  const auto found = groups_.find(group);
  return found == groups_.end() ? Census() : Census{found->second.pending, found->second.spares.size()};
}

WireTable::Census WireTable::census() const {
  const std::lock_guard lock(mutex_);
  return census_;
}

}  // namespace gcmcrypt::daemon
