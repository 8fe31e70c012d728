#include "daemon/datagrams/source_table.h"

namespace gcmcrypt::daemon {

size_t Shares::count_of(const std::string& owner) const {
  const auto found = owners_.find(owner);
  return found == owners_.end() ? 0 : found->second.queue.size();
}

std::vector<SourcePointer> Shares::all() const {
  std::vector<SourcePointer> found;
  for (const auto& [owner, share] : owners_)
    found.insert(found.end(), share.queue.begin(), share.queue.end());
  return found;
}

SourcePointer Shares::idlest_of_richest() {
  while (!ranking_.empty()) {
    const auto [standing, share] = *ranking_.begin();
    if (standing.second == share->queue.front()->last_used) return share->queue.front();
    rank(*share, ranking_.extract(share->rank));
  }
  return nullptr;
}

void Shares::rank(Share& share, Ranking::node_type node) {
  node.key() = {-std::ssize(share.queue), share.queue.front()->last_used};
  node.mapped() = &share;
  share.rank = ranking_.insert(std::move(node));
}

Shares::Position Shares::add(const std::string& owner, const SourcePointer& source) {
  Queue entry{source};
  Ranking unranked{Ranking::value_type()};
  const auto found = owners_.try_emplace(owner).first;
  Share& share = found->second;
  if (!share.queue.empty()) ranking_.erase(share.rank);
  share.queue.splice(share.queue.end(), entry);
  rank(share, unranked.extract(unranked.begin()));
  return {found, std::prev(share.queue.end())};
}

void Shares::touch(const Position& position) {
  Queue& queue = position.owner->second.queue;
  queue.splice(queue.end(), queue, position.source);
}

void Shares::remove(const Position& position) {
  Share& share = position.owner->second;
  share.queue.erase(position.source);
  Ranking::node_type node = ranking_.extract(share.rank);
  if (!share.queue.empty()) return rank(share, std::move(node));
  owners_.erase(position.owner);
}

SourcePointer SourceTable::touch(const Position& position, Source::Clock::time_point now) {
  Shares::touch(position.of_peer);
  Shares::touch(position.of_sender);
  (*position.of_peer.source)->last_used = now;
  return *position.of_peer.source;
}

SourcePointer SourceTable::use(uint64_t serial, Source::Clock::time_point now) {
  const auto found = by_serial_.find(serial);
  return found == by_serial_.end() ? nullptr : touch(found->second, now);
}

SourcePointer SourceTable::use(std::string_view key, Source::Clock::time_point now) {
  const auto found = by_key_.find(key);
  return found == by_key_.end() ? nullptr : touch(found->second, now);
}

std::vector<SourcePointer> SourceTable::starting_with(std::string_view prefix) const {
  std::vector<SourcePointer> found;
  for (auto next = by_key_.lower_bound(prefix); next != by_key_.end() && next->first.starts_with(prefix);
       ++next)
    found.push_back(*next->second.of_peer.source);
  return found;
}

// Running out of memory changes nothing.
void SourceTable::add(const SourcePointer& source) {
  decltype(by_serial_) serial{{source->serial, {}}};
  decltype(by_key_) key{{source->key, {}}};
  Position position{by_peer_.add(source->peer, source), {}};
  try {
    position.of_sender = by_sender_[source->peer].add(std::to_string(source->id >> kSenderShift), source);
  } catch (...) {
    by_peer_.remove(position.of_peer);
    throw;
  }
  serial.begin()->second = key.begin()->second = position;
  by_serial_.merge(serial);
  by_key_.merge(key);
}

void SourceTable::remove(const Source& source) {
  const auto found = by_serial_.extract(source.serial);
  if (!found) return;
  const SourcePointer kept = *found.mapped().of_peer.source;
  // Closing is not enough while a child process has a copy.
  if (const auto watcher = source.watcher.lock()) watcher->remove(*source.socket);
  by_key_.erase(source.key);
  by_peer_.remove(found.mapped().of_peer);
  by_sender_.at(source.peer).remove(found.mapped().of_sender);
  if (count_of(source.peer) == 0) by_sender_.erase(source.peer);
}

bool SourceTable::evict_from(const std::string& peer) {
  const auto found = by_sender_.find(peer);
  const SourcePointer idlest = found == by_sender_.end() ? nullptr : found->second.idlest_of_richest();
  if (idlest) remove(*idlest);
  return idlest != nullptr;
}

bool SourceTable::evict_from_richest() {
  const SourcePointer idlest = by_peer_.idlest_of_richest();
  return idlest && evict_from(idlest->peer);
}

}  // namespace gcmcrypt::daemon
