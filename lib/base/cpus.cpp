#include "base/cpus.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <mutex>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

namespace gcmcrypt {
namespace {

constexpr long kNoQuota = std::numeric_limits<long>::max();

long quota_in_cpus(std::istream& quota_text, std::istream& period_text) {
  long quota = 0;
  long period = 0;
  if (!(quota_text >> quota) || !(period_text >> period) || quota <= 0 || period <= 0) return kNoQuota;
  return (quota + period - 1) / period;
}

long cgroup_quota() {
  // cgroup v1, as a container sees it.
  std::ifstream quota("/sys/fs/cgroup/cpu/cpu.cfs_quota_us");
  std::ifstream period("/sys/fs/cgroup/cpu/cpu.cfs_period_us");
  long cpus = quota_in_cpus(quota, period);

  // cgroup v2, where every ancestor's quota binds too.
  std::ifstream memberships("/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    if (!line.starts_with("0::/")) continue;
    for (std::string group = line.substr(3);; group.erase(group.rfind('/'))) {
      std::ifstream limit("/sys/fs/cgroup" + group + "/cpu.max");
      cpus = std::min(cpus, quota_in_cpus(limit, limit));
      if (group.empty()) break;
    }
  }
  return cpus;
}

}  // namespace

unsigned available_cpus() {
  cpu_set_t allowed;
  const long cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : static_cast<long>(std::thread::hardware_concurrency());
  return static_cast<unsigned>(std::max(1L, std::min(cpus, cgroup_quota())));
}

void run_on_threads(unsigned count, const std::function<void()>& work) {
  std::mutex mutex;
  std::exception_ptr failure;
  const auto guarded = [&] {
    try {
      work();
    } catch (...) {
      const std::lock_guard lock(mutex);
      if (!failure) failure = std::current_exception();
    }
  };
  {
    std::vector<std::jthread> threads;
    try {
      while (threads.size() + 1 < count) threads.emplace_back(guarded);
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
      // The threads that did start do it all.
    }
    guarded();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace gcmcrypt
