#pragma once

#include <functional>

namespace gcmcrypt {

// How many CPUs the affinity mask and the cgroup's quota allow; at least 1.
unsigned available_cpus();

// Runs `work` on this thread and on up to `count` - 1 others, as many as the system will start, so the
// work must be shared out on demand. Waits for all, then rethrows the first exception.
void run_on_threads(unsigned count, const std::function<void()>& work);

}  // namespace gcmcrypt
