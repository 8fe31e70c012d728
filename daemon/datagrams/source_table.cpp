#include "daemon/datagrams/source_table.h"

namespace gcmcrypt::daemon {

size_t SourceTable::count_of(const std::string& peer) const {
  const auto found = by_peer_.find(peer);
  return found == by_peer_.end() ? 0 : found->second.queue.size();
}

SourcePointer SourceTable::touch(const Position& position, Source::Clock::time_point now) {
  Queue& queue = position.share->queue;
  queue.splice(queue.end(), queue, position.source);
  (*position.source)->last_used = now;
  return *position.source;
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
    found.push_back(*next->second.source);
  return found;
}

std::vector<SourcePointer> SourceTable::all() const {
  std::vector<SourcePointer> found;
  for (const auto& [peer, share] : by_peer_)
    found.insert(found.end(), share.queue.begin(), share.queue.end());
  return found;
}

void SourceTable::rank(Share& share, Ranking::node_type node) {
  node.key() = {-std::ssize(share.queue), share.queue.front()->last_used};
  node.mapped() = &share;
  share.rank = ranking_.insert(std::move(node));
}

// All memory is taken first, so that running out of it changes nothing.
void SourceTable::add(const SourcePointer& source) {
  Queue entry{source};
  decltype(by_serial_) serial{{source->serial, {}}};
  decltype(by_key_) key{{source->key, {}}};
  Ranking unranked{Ranking::value_type()};
  Share& share = by_peer_[source->peer];

  if (!share.queue.empty()) ranking_.erase(share.rank);
  share.queue.splice(share.queue.end(), entry);
  serial.begin()->second = key.begin()->second = {&share, std::prev(share.queue.end())};
  by_serial_.merge(serial);
  by_key_.merge(key);
  rank(share, unranked.extract(unranked.begin()));
}

void SourceTable::remove(const Source& source) {
  const auto found = by_serial_.extract(source.serial);
  if (!found) return;
  const auto [share, entry] = found.mapped();
  const SourcePointer kept = *entry;
  // Closing is not enough while a child process has a copy.
  if (const auto watcher = source.watcher.lock()) watcher->remove(*source.socket);
  by_key_.erase(source.key);
  share->queue.erase(entry);
  Ranking::node_type node = ranking_.extract(share->rank);
  if (!share->queue.empty()) return rank(*share, std::move(node));
  by_peer_.erase(source.peer);
}

bool SourceTable::evict_from(const std::string& peer) {
  const auto found = by_peer_.find(peer);
  if (found == by_peer_.end()) return false;
  remove(*found->second.queue.front());
  return true;
}

bool SourceTable::evict_from_richest() {
  while (!ranking_.empty()) {
    const auto [standing, share] = *ranking_.begin();
    if (standing.second == share->queue.front()->last_used) {
      remove(*share->queue.front());
      return true;
    }
    rank(*share, ranking_.extract(share->rank));
  }
  return false;
}

}  // namespace gcmcrypt::daemon
