// Lets a client's flows that have lost one server share one search for it. One dials until the server
// answers, and the others then follow, some at a time. All threads share it.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "daemon/peers/ids.h"

namespace gcmcrypt::daemon {

class SearchQueue {
 public:
  // Flows may share a `server` name only if they dial the same endpoint with the same keys and service.
  // Returns whether it is this flow's turn. If not, it is queued.
  bool may_search(const std::string& server, ConnectionId id);
  // After a round of dialling. If the server has not answered, all but one lose their turn.
  void note_round(const std::string& server, ConnectionId id, bool has_answered);
  // Returns those whose turn has come.
  ConnectionIds leave(const std::string& server, ConnectionId id);

 private:
  struct Search {
    size_t most = 1;
    std::set<uint64_t> searching;
    std::map<uint64_t, size_t> queued;  // and their workers
  };

  std::mutex mutex_;
  std::map<std::string, Search> searches_;
};

}  // namespace gcmcrypt::daemon
