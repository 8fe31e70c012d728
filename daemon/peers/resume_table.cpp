#include "daemon/peers/resume_table.h"

#include <algorithm>

#include "base/random.h"

namespace gcmcrypt::daemon {

tunnel::InstanceId& daemon_instance() {
  static tunnel::InstanceId instance = [] {
    tunnel::InstanceId made;
    fill_random(made);
    return made;
  }();
  return instance;
}

Entry ResumeTable::add(const tunnel::FlowId& flow, ConnectionId id) {
  Entry entry = entry_that([this, flow] {
    const std::lock_guard lock(mutex_);
    flows_.erase(flow);
  });
  const std::lock_guard lock(mutex_);
  flows_[flow] = id;
  return entry;
}

std::optional<ConnectionId> ResumeTable::find(const tunnel::FlowId& flow) const {
  const std::lock_guard lock(mutex_);
  const auto found = flows_.find(flow);
  return found == flows_.end() ? std::nullopt : std::optional(found->second);
}

Entry ResumeTable::add_waiting(ConnectionId id, const PeerId& peer, const tunnel::InstanceId& instance) {
  const Turn turn{peer, next_turn_++};
  Entry entry = entry_that([this, turn] {
    const std::lock_guard lock(mutex_);
    waiting_.erase(turn);
  });
  const std::lock_guard lock(mutex_);
  waiting_[turn] = {id, instance};
  return entry;
}

size_t ResumeTable::waiting() const {
  const std::lock_guard lock(mutex_);
  return waiting_.size();
}

bool ResumeTable::has_waiting(const PeerId& peer) const {
  const std::lock_guard lock(mutex_);
  const auto first = waiting_.lower_bound({peer, 0});
  return first != waiting_.end() && first->first.first == peer;
}

std::optional<ConnectionId> ResumeTable::take_longest_waiting(const PeerId* peer) {
  const std::lock_guard lock(mutex_);
  const auto first =
      peer != nullptr
          ? waiting_.lower_bound({*peer, 0})
          : std::ranges::min_element(waiting_, {}, [](const auto& entry) { return entry.first.second; });
  if (first == waiting_.end() || (peer != nullptr && first->first.first != *peer)) return std::nullopt;
  return waiting_.extract(first).mapped().id;
}

ConnectionIds ResumeTable::waiting_in_vain(const PeerId& peer, const tunnel::InstanceId& instance) const {
  const std::lock_guard lock(mutex_);
  ConnectionIds ids;
  for (auto next = waiting_.lower_bound({peer, 0}); next != waiting_.end() && next->first.first == peer;
       ++next) {
    if (next->second.instance != instance) ids.push_back(next->second.id);
  }
  return ids;
}

}  // namespace gcmcrypt::daemon
