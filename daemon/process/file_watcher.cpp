#include "daemon/process/file_watcher.h"

namespace gcmcrypt::daemon {
namespace {

constexpr net::Duration kInterval{250};
constexpr unsigned kMostRestlessPolls = 4;

}  // namespace

FileWatcher::FileWatcher(net::Loop& loop, Background& background, net::Task on_change)
    : background_(background), on_change_(std::move(on_change)), timer_(loop, [this] { poll(); }) {}

void FileWatcher::watch(FileVersions versions) {
  known_ = std::move(versions);
  ++generation_;
  timer_.fire_after(kInterval);
}

void FileWatcher::poll() try {
  if (known_.empty()) return;
  const auto look = [paths = known_] {
    FileVersions seen;
    for (const auto& [path, version] : paths) seen[path] = version_of(path);
    return seen;
  };
  background_.run(look, [this, generation = generation_](std::future<FileVersions> seen) {
    if (generation != generation_) return;
    timer_.fire_after(kInterval);
    compare(seen.get());
  });
} catch (const std::bad_alloc&) {
  timer_.fire_after(kInterval);
}

// A peers file caught half written would revoke those in its other half.
void FileWatcher::compare(FileVersions seen) {
  const bool at_rest = seen == last_seen_;
  last_seen_ = std::move(seen);
  restless_polls_ = at_rest ? 0 : restless_polls_ + 1;
  if (last_seen_ == known_ || (!at_rest && restless_polls_ <= kMostRestlessPolls)) return;
  restless_polls_ = 0;
  known_ = last_seen_;
  on_change_();
}

}  // namespace gcmcrypt::daemon
