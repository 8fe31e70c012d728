// Staying under the limit on descriptors by our own count.
#pragma once

#include "daemon/config/settings.h"

namespace gcmcrypt::daemon {

// Raises the soft limit to the hard one, and returns it.
size_t raise_descriptor_limit();

// Lowers the largest max_connections and max_handshakes until all fit, with a warning for each.
void fit_to_descriptors(Settings& settings, size_t descriptors, size_t threads);

}  // namespace gcmcrypt::daemon
