// A tunnel's flows that can resume: where to find them, which are waiting, and how the latest ended. All
// threads share it.
#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "daemon/peers/ids.h"
#include "tunnel/resume.h"

namespace gcmcrypt::daemon {

// This daemon's. An upgrade sets it before any thread has started.
tunnel::InstanceId& daemon_instance();

class ResumeTable {
 public:
  // At a server or agent.
  [[nodiscard]] Entry add(const tunnel::FlowId& flow, ConnectionId id);
  std::optional<ConnectionId> find(const tunnel::FlowId& flow) const;
  template <class Use>
  void with_finished(const Use& use) {
    const std::lock_guard lock(mutex_);
    use(finished_);
  }

  [[nodiscard]] Entry add_waiting(ConnectionId id, const PeerId& peer, const tunnel::InstanceId& instance);
  size_t waiting() const;
  bool has_waiting(const PeerId& peer) const;
  // Of that peer, or of any. It no longer counts, so the caller must end it.
  std::optional<ConnectionId> take_longest_waiting(const PeerId* peer);
  // Those that wait for another instance of this peer, which has therefore restarted.
  ConnectionIds waiting_in_vain(const PeerId& peer, const tunnel::InstanceId& instance) const;

 private:
  struct Waiting {
    ConnectionId id;
    tunnel::InstanceId instance;
  };
  using Turn = std::pair<PeerId, uint64_t>;

  mutable std::mutex mutex_;
  std::map<tunnel::FlowId, ConnectionId> flows_;
  tunnel::FinishedFlows finished_;
  std::map<Turn, Waiting> waiting_;
  std::atomic<uint64_t> next_turn_ = 1;
};

}  // namespace gcmcrypt::daemon
