#include "daemon/process/file_watcher.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "daemon/log.h"

namespace gcmcrypt::daemon {
namespace {

using namespace std::chrono_literals;

constexpr net::Duration kInterval = 250ms;
constexpr auto kWarnAfter = 10s;
// A program that never closes the file must not hold up a revocation for ever.
constexpr auto kLongestPause = 60s;

}  // namespace

// Tells a writer that pauses from one that has finished, by whether it has closed the file. Where inotify
// cannot see that, it knows of no writers.
class FileWatcher::Writers {
 public:
  bool any_among(const FileVersions& paths) {
    const std::lock_guard lock(mutex_);
    std::map<Name, std::filesystem::path> files;
    std::error_code ignored;
    for (const auto& [path, version] : paths) {
      const auto file = std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
      files[{inotify_add_watch(events_.get(), file.parent_path().c_str(), kEvents), file.filename()}] = file;
    }
    read_events();
    std::erase_if(last_events_, [&](const auto& entry) {
      return !files.contains(entry.first) || (entry.second != IN_MODIFY && entry.second != IN_CREATE);
    });
    // A link is created too, and never closed, but it is not empty.
    return std::ranges::any_of(last_events_, [&](const auto& entry) {
      return entry.second == IN_MODIFY || std::filesystem::file_size(files[entry.first], ignored) == 0;
    });
  }

 private:
  using Name = std::pair<int, std::string>;  // a directory's watch, and a name in it
  static constexpr uint32_t kEvents =
      IN_CREATE | IN_MODIFY | IN_CLOSE_WRITE | IN_MOVE | IN_DELETE | IN_EXCL_UNLINK;

  void read_events() {
    alignas(inotify_event) char buffer[4096];
    // NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection): the descriptor does not block
    for (ssize_t size = 0; (size = read(events_.get(), buffer, sizeof buffer)) > 0;) {
      for (const char* next = buffer; next < buffer + size;) {
        const auto* event = reinterpret_cast<const inotify_event*>(next);
        if (event->len != 0) last_events_[{event->wd, event->name}] = event->mask;
        next += sizeof *event + event->len;
      }
    }
  }

  std::mutex mutex_;
  Descriptor events_{inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
  std::map<Name, uint32_t> last_events_;
};

FileWatcher::FileWatcher(net::Loop& loop, Background& background, net::Task on_change)
    : background_(background), on_change_(std::move(on_change)), timer_(loop, [this] { poll(); }) {}

void FileWatcher::watch(FileVersions versions) {
  known_ = std::move(versions);
  ++generation_;
  if (known_.empty()) return writers_.reset();
  if (!writers_) writers_ = std::make_shared<Writers>();
  last_seen_.clear();
  timer_.fire_after({});
}

void FileWatcher::watch_too(const FileVersions& versions, bool is_changed) {
  if (known_.empty()) return;
  FileVersions both = known_;
  for (const auto& [path, version] : versions) both[path] = is_changed ? "unknown" : version;
  watch(std::move(both));
}

void FileWatcher::poll() try {
  if (known_.empty()) return;
  const auto look = [paths = known_, writers = writers_] {
    return Look{look_again(paths), writers->any_among(paths)};
  };
  background_.run(look, [this, generation = generation_](std::future<Look> seen) {
    if (generation != generation_) return;
    timer_.fire_after(kInterval);
    compare(seen.get());
  });
} catch (const std::bad_alloc&) {
  timer_.fire_after(kInterval);
}

void FileWatcher::compare(Look look) {
  still_polls_ = look.versions == last_seen_ ? still_polls_ + 1 : 0;
  last_seen_ = std::move(look.versions);
  waited_polls_ = last_seen_ == known_ ? 0 : waited_polls_ + 1;
  if (waited_polls_ == kWarnAfter / kInterval)
    log(Level::kWarning, "a watched file is still being written, so the reload waits");
  if (waited_polls_ == 0 || still_polls_ < (look.has_writer ? kLongestPause / kInterval : 1)) return;
  at_rest_ = known_ = last_seen_;
  on_change_();
}

}  // namespace gcmcrypt::daemon
