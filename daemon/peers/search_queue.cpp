#include "daemon/peers/search_queue.h"

namespace gcmcrypt::daemon {

bool SearchQueue::may_search(const std::string& server, ConnectionId id) {
  const std::lock_guard lock(mutex_);
  Search& search = searches_[server];
  if (search.searching.size() < search.most) search.searching.insert(id.serial);
  if (search.searching.contains(id.serial)) {
    search.queued.erase(id.serial);
    return true;
  }
  search.queued[id.serial] = id.worker;
  return false;
}

void SearchQueue::note_round(const std::string& server, ConnectionId id, bool has_answered) {
  constexpr size_t kMostAtOnce = 64;  // well within a server's max_handshakes
  const std::lock_guard lock(mutex_);
  Search& search = searches_[server];
  search.most = has_answered ? kMostAtOnce : 1;
  if (search.searching.size() > search.most) search.searching.erase(id.serial);
}

ConnectionIds SearchQueue::leave(const std::string& server, ConnectionId id) {
  const std::lock_guard lock(mutex_);
  Search& search = searches_[server];
  search.searching.erase(id.serial);
  search.queued.erase(id.serial);
  ConnectionIds next;
  while (!search.queued.empty() && search.searching.size() < search.most) {
    const auto first = search.queued.extract(search.queued.begin());
    search.searching.insert(first.key());
    next.push_back({first.key(), first.mapped()});
  }
  if (search.searching.empty()) searches_.erase(server);
  return next;
}

}  // namespace gcmcrypt::daemon
