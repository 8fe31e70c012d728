#include "cmd/batch/commit/sync_round.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "base/cpus.h"
#include "base/path.h"

namespace gcmcrypt::cmd {
namespace {

// syncfs() waits for other programs' data too, which is not worth it for a few files.
constexpr size_t kFewestForSyncfs = 16;
// Calls that wait together share a journal commit, or a round trip to a server.
constexpr size_t kTargetsPerThread = 8;
constexpr size_t kMostSyncThreads = 16;

Descriptor open_to_sync(const std::string& path) {
  return Descriptor(uninterrupted([&] { return open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC); }));
}

void sync_path(const std::string& path) {
  if (Descriptor opened = open_to_sync(path)) return File(std::move(opened), path).sync();
  if (errno != EACCES && errno != ENOENT) throw file_error(path, "cannot open");
  sync();  // for a directory that is write-only, or has been moved
}

bool sync_file_system_of(const std::string& path) {
  const Descriptor opened = open_to_sync(path);
  // Without a journal, ext4's syncfs() empties the disk's cache before its last writes; fsync() does it
  // again.
  return opened && syncfs(opened.get()) == 0 && fsync(opened.get()) == 0;
}

// syncfs() does not report a write error that another program has already seen, so each file is asked too.
void require_no_write_error(const File& file) {
  if (sync_file_range(file.number(), 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE) == 0) return;
  if (errno == EIO || errno == ENOSPC || errno == EDQUOT)
    throw file_error(file.name(), "cannot sync to disk");
  file.sync();
}

}  // namespace

void SyncRound::add_file(const StagedFile& file, std::optional<Error>& failure) {
  files_.push_back({&file, directory_of(file.path()), {&failure}});
}

void SyncRound::add_path(const std::string& path, std::optional<Error>& failure) {
  const auto [entry, is_new] = path_numbers_.try_emplace(path, paths_.size());
  if (is_new) paths_.push_back({nullptr, path, {}});
  paths_[entry->second].dependants.push_back(&failure);
}

void SyncRound::run() {
  if (files_.size() + paths_.size() >= kFewestForSyncfs) sync_whole_file_systems();
  sync_singly(files_);
  sync_singly(paths_);
}

// If a syncfs() fails, its files are synced one by one afterwards, which shows which of them failed.
void SyncRound::sync_whole_file_systems() {
  std::map<std::string_view, std::optional<dev_t>> devices;
  std::map<dev_t, std::vector<Target*>> by_device;
  for (auto* targets : {&files_, &paths_}) {
    for (Target& target : *targets) {
      const auto [entry, is_new] = devices.try_emplace(target.path);
      struct stat status {};
      if (is_new && FileSystem::of(target.path).has_sound_syncfs && stat(target.path.c_str(), &status) == 0) {
        entry->second = status.st_dev;
      }
      if (const std::optional<dev_t> device = entry->second) by_device[*device].push_back(&target);
    }
  }
  for (const auto& [device, targets] : by_device) {
    if (targets.size() < kFewestForSyncfs || !sync_file_system_of(targets.front()->path)) continue;
    for (Target* target : targets) target->is_synced = true;
  }
}

void SyncRound::sync_singly(std::vector<Target>& targets) {
  const auto unsynced = static_cast<size_t>(std::ranges::count(targets, false, &Target::is_synced));
  const size_t threads = std::clamp<size_t>(unsynced / kTargetsPerThread, 1, kMostSyncThreads);
  std::vector<std::optional<Error>> failures(targets.size());
  std::atomic<size_t> taken = 0;
  run_on_threads(static_cast<unsigned>(threads), [&] {
    for (size_t number = taken++; number < targets.size(); number = taken++) {
      const Target& target = targets[number];
      try {
        if (target.file != nullptr) {
          target.is_synced ? require_no_write_error(target.file->file()) : target.file->file().sync();
        } else if (!target.is_synced) {
          sync_path(target.path);
        }
      } catch (const Error& error) {
        failures[number] = error;
      }
    }
  });
  for (size_t number = 0; number < targets.size(); ++number) {
    for (std::optional<Error>* failure : targets[number].dependants) {
      if (!*failure) *failure = failures[number];
    }
  }
}

}  // namespace gcmcrypt::cmd
