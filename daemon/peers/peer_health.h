// Which of a relay's agents cannot reach their targets. All threads share it.
#pragma once

#include <map>
#include <mutex>

#include "daemon/peers/ids.h"
#include "net/pass_over.h"

namespace gcmcrypt::daemon {

class PeerHealth {
 public:
  // For one that has failed, a yes makes this caller its trial.
  bool may_try(const PeerId& peer) {
    const std::lock_guard lock(mutex_);
    const auto found = failing_.find(peer);
    if (found == failing_.end()) return true;
    const auto now = Clock::now();
    const bool is_due = found->second.may_try(now);
    found->second.note_try(now);
    return is_due;
  }

  void note_success(const PeerId& peer) {
    const std::lock_guard lock(mutex_);
    failing_.erase(peer);
  }

  void note_failure(const PeerId& peer) {
    const std::lock_guard lock(mutex_);
    const auto now = Clock::now();
    // One that is overdue for its trial has left.
    std::erase_if(failing_,
                  [&](const auto& entry) { return entry.second.may_try(now - std::chrono::minutes(5)); });
    failing_[peer].note_failure(now);
  }

 private:
  using Clock = net::PassOver::Clock;

  std::mutex mutex_;
  std::map<PeerId, net::PassOver> failing_;
};

}  // namespace gcmcrypt::daemon
