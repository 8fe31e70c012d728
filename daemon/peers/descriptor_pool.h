// Staying under the limit on descriptors by our own count. All tunnels draw on one pool, and all threads
// share it.
#pragma once

#include <array>
#include <mutex>

#include "daemon/config/settings.h"

namespace gcmcrypt::daemon {

// Raises the soft limit to the hard one, and returns it.
size_t raise_descriptor_limit();

// What the descriptors allow, for all tunnels together. A connection takes two, and a handshake one.
struct Capacity {
  size_t connections = SIZE_MAX;
  size_t handshakes = SIZE_MAX;
};
// Lowers any max_connections or max_handshakes that exceeds it, with a warning.
Capacity fit_to_descriptors(Settings& settings, size_t descriptors, size_t threads);

// A few connections are kept for each tunnel, so that a busy one cannot shut out the others.
class DescriptorPool {
 public:
  void resize(size_t connections, size_t tunnels);
  // For a tunnel that has `held` connections before taking, or after giving back.
  bool take(size_t held, bool regardless);
  void give_back(size_t held);

 private:
  static constexpr size_t kLargestReserve = 8;

  std::mutex mutex_;
  size_t capacity_ = SIZE_MAX;
  size_t tunnels_ = 1;
  size_t used_ = 0;
  std::array<size_t, kLargestReserve> holding_more_than_{};  // counts of tunnels
};

}  // namespace gcmcrypt::daemon
