#include "cmd/batch/thread_budget.h"

#include <sys/resource.h>

#include "base/cpus.h"
#include "cmd/numbers.h"

namespace gcmcrypt::cmd {
namespace {

// More would only wait for the page cache, and each has buffers of its own.
constexpr unsigned kMostThreadsUnasked = 16;
constexpr uint64_t kMostThreads = 1024;
constexpr uint64_t kLargeFile = 2 * kMiB;
constexpr rlim_t kWantedDescriptors = 4096;

size_t raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return 0;
  const rlimit raised{std::min(limit.rlim_max, kWantedDescriptors), limit.rlim_max};
  const bool is_raised = raised.rlim_cur > limit.rlim_cur && setrlimit(RLIMIT_NOFILE, &raised) == 0;
  return std::min<rlim_t>(is_raised ? raised.rlim_cur : limit.rlim_cur, INT_MAX);
}

}  // namespace

ThreadBudget::ThreadBudget(const BatchOptions& options, bool is_many)
    : requested_(static_cast<unsigned>(parse_count(options.threads.value_or("0"), "-j", 0, kMostThreads))),
      descriptors_(is_many ? raise_descriptor_limit() : 0) {}

unsigned ThreadBudget::most_open_jobs() const {
  // An input, an output, the file that it replaces, and one more to examine that.
  constexpr size_t kDescriptorsPerJob = 4;
  // For what was inherited, for walks, and for syncing directories.
  constexpr size_t kSetAside = 32;
  const size_t shared = descriptors_ / 2 - std::min(descriptors_ / 2, kSetAside);
  return static_cast<unsigned>(std::max<size_t>(shared / kDescriptorsPerJob, 1));
}

unsigned ThreadBudget::thread_count() const {
  if (requested_ != 0) return std::min(requested_, most_threads_);
  // Asked only when it matters: reading the cgroup would slow the start for one small file.
  static const unsigned cpus = std::min(available_cpus(), kMostThreadsUnasked);
  return std::min(cpus, most_threads_);
}

ThreadBudget::Share ThreadBudget::share_for(const io::Source& input) {
  if (input.size().value_or(0) < kLargeFile) return {};
  std::unique_lock turn(large_file_mutex_, std::try_to_lock);
  return {turn ? thread_count() : 1, std::move(turn)};
}

}  // namespace gcmcrypt::cmd
