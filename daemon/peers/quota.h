// A tunnel's applications and wires, as its limits count them. All threads share it; the data path never
// takes its lock.
#pragma once

#include "daemon/peers/descriptor_pool.h"
#include "daemon/peers/ids.h"

namespace gcmcrypt::daemon {

// Counts for as long as it lives, and points to the peer of a wire. Null is no place.
using Place = std::shared_ptr<const PeerId>;

class Quota : public std::enable_shared_from_this<Quota> {
 public:
  struct Limits {
    size_t total = SIZE_MAX;
    size_t per_peer = SIZE_MAX;
  };
  enum class Refusal { kNone, kFull, kPeerFull, kNoDescriptors };
  struct Admission {
    Place place = {};
    Refusal refusal = Refusal::kNone;
  };

  explicit Quota(std::shared_ptr<DescriptorPool> descriptors) : descriptors_(std::move(descriptors)) {}

  // Without limits, these give a place regardless.
  Admission admit_application(std::optional<Limits> limits = {});
  Admission admit_wire(const PeerId& peer, std::optional<Limits> limits = {});
  bool has_wires_besides(const PeerIds& peers) const;

 private:
  // An application and a wire share a pair of descriptors, so whichever there are more of draws on the pool.
  Refusal add(size_t& count, std::optional<Limits> limits);
  void remove(size_t& count);

  const std::shared_ptr<DescriptorPool> descriptors_;
  mutable std::mutex mutex_;
  size_t applications_ = 0;
  size_t wires_ = 0;
  std::map<PeerId, size_t> wires_by_peer_;
};

}  // namespace gcmcrypt::daemon
