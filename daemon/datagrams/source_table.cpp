#include "daemon/datagrams/source_table.h"

namespace gcmcrypt::daemon {

size_t SourceTable::count_of(const std::string& peer) const {
  const auto found = by_peer_.find(peer);
  return found == by_peer_.end() ? 0 : found->second.size();
}

SourcePointer SourceTable::touch(const Position& position, Source::Clock::time_point now) {
  position.queue->splice(position.queue->end(), *position.queue, position.source);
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
  for (const auto& [peer, queue] : by_peer_) found.insert(found.end(), queue.begin(), queue.end());
  return found;
}

// All memory is taken first, so that running out of it changes nothing.
void SourceTable::add(const SourcePointer& source) {
  Queue entry{source};
  decltype(by_serial_) serial{{source->serial, {}}};
  decltype(by_key_) key{{source->key, {}}};
  decltype(by_size_) size{std::pair<size_t, Queue*>()};
  Queue& queue = by_peer_[source->peer];

  by_size_.erase({queue.size(), &queue});
  queue.splice(queue.end(), entry);
  serial.begin()->second = key.begin()->second = {&queue, std::prev(queue.end())};
  by_serial_.merge(serial);
  by_key_.merge(key);
  auto rank = size.extract(size.begin());
  rank.value() = {queue.size(), &queue};
  by_size_.insert(std::move(rank));
}

void SourceTable::remove(const Source& source) {
  const auto found = by_serial_.extract(source.serial);
  if (!found) return;
  const auto [queue, entry] = found.mapped();
  const SourcePointer kept = *entry;
  // Closing is not enough while a child process has a copy.
  if (const auto watcher = source.watcher.lock()) watcher->remove(*source.socket);
  by_key_.erase(source.key);
  auto rank = by_size_.extract({queue->size(), queue});
  queue->erase(entry);
  if (--rank.value().first == 0) {
    by_peer_.erase(source.peer);
  } else {
    by_size_.insert(std::move(rank));
  }
}

bool SourceTable::evict_from(const std::string& peer) {
  const auto found = by_peer_.find(peer);
  if (found == by_peer_.end()) return false;
  remove(*found->second.front());
  return true;
}

bool SourceTable::evict_from_richest() {
  if (by_size_.empty()) return false;
  remove(*by_size_.rbegin()->second->front());
  return true;
}

}  // namespace gcmcrypt::daemon
