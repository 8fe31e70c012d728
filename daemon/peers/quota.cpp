#include "daemon/peers/quota.h"

#include <algorithm>

namespace gcmcrypt::daemon {

Quota::Refusal Quota::add(size_t& count, std::optional<Limits> limits) {
  if (limits && count >= limits->total) return Refusal::kFull;
  if (count == std::max(applications_, wires_) && !descriptors_->take(count, !limits))
    return Refusal::kNoDescriptors;
  ++count;
  return Refusal::kNone;
}

void Quota::remove(size_t& count) {
  --count;
  if (count == std::max(applications_, wires_)) descriptors_->give_back(count);
}

// A place is made outside the lock, since its deleter runs if there is no memory for it.
Quota::Admission Quota::admit_application(std::optional<Limits> limits) {
  static const PeerId nobody;
  std::unique_lock lock(mutex_);
  if (const Refusal refusal = add(applications_, limits); refusal != Refusal::kNone)
    return {.refusal = refusal};
  lock.unlock();
  return {Place(&nobody, [self = shared_from_this()](const PeerId*) {
    const std::lock_guard relock(self->mutex_);
    self->remove(self->applications_);
  })};
}

Quota::Admission Quota::admit_wire(const PeerId& peer, std::optional<Limits> limits) {
  std::unique_lock lock(mutex_);
  const auto entry = wires_by_peer_.try_emplace(peer).first;
  const Refusal refusal =
      limits && entry->second >= limits->per_peer ? Refusal::kPeerFull : add(wires_, limits);
  if (refusal != Refusal::kNone) {
    if (entry->second == 0) wires_by_peer_.erase(entry);
    return {.refusal = refusal};
  }
  ++entry->second;
  lock.unlock();
  return {Place(&entry->first, [self = shared_from_this(), entry](const PeerId*) {
    const std::lock_guard relock(self->mutex_);
    self->remove(self->wires_);
    if (--entry->second == 0) self->wires_by_peer_.erase(entry);
  })};
}

bool Quota::has_wires_besides(const PeerIds& peers) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(wires_by_peer_,
                             [&](const auto& entry) { return std::ranges::count(peers, entry.first) == 0; });
}

}  // namespace gcmcrypt::daemon
