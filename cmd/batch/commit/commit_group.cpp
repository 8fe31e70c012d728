#include "cmd/batch/commit/commit_group.h"

#include <algorithm>

#include "base/cpus.h"

namespace gcmcrypt::cmd {
namespace {

constexpr size_t kMostDescriptorsPerCommit = 3;
constexpr size_t kClosesPerThread = 16;

// Only closing a removed file frees its blocks, and that can wait for the disk, as under `mount -o discard`.
void close_files(std::vector<Commit>& commits) {
  const auto frees_blocks = [](const Commit& commit) {
    return commit.old_file || commit.input_fate != Commit::InputFate::kKept;
  };
  const size_t threads = static_cast<size_t>(std::ranges::count_if(commits, frees_blocks)) / kClosesPerThread;
  std::atomic<size_t> taken = 0;
  run_on_threads(static_cast<unsigned>(std::max<size_t>(threads, 1)), [&] {
    for (size_t number = taken++; number < commits.size(); number = taken++) commits[number] = {};
  });
}

}  // namespace

void CommitGroup::add(Commit commit, Done done) {
  if (!commit.is_durable()) {
    commit_together({&commit, 1});
    return done(commit.failure);
  }
  std::unique_lock filling(filling_mutex_);
  members_.bytes += commit.size;
  members_.descriptors += size_t{1} + (commit.input ? 1 : 0) + (commit.old_file ? 1 : 0);
  members_.commits.push_back(std::move(commit));
  members_.callbacks.push_back(std::move(done));
  if (!is_grouping_ || members_.commits.size() >= kMostFiles || members_.bytes >= kMostBytes ||
      members_.descriptors + kMostDescriptorsPerCommit > most_descriptors_) {
    commit_members(std::move(filling));
  }
}

void CommitGroup::add_path(std::string path) {
  std::unique_lock filling(filling_mutex_);
  members_.paths.push_back(std::move(path));
  if (members_.paths.size() >= kMostFiles) commit_members(std::move(filling));
}

std::optional<Error> CommitGroup::flush() { return commit_members(std::unique_lock(filling_mutex_)); }

void CommitGroup::stop_grouping() {
  is_grouping_ = false;
  flush();
}

std::optional<Error> CommitGroup::commit_members(std::unique_lock<std::mutex> filling) {
  // `filling` is held while we wait, so that at most two groups hold descriptors at a time.
  std::unique_lock committing(committing_mutex_);
  Members members = std::exchange(members_, {});
  filling.unlock();

  // Paths that fail to sync are tried again, since later commits depend on them too.
  std::ranges::move(members.paths, std::back_inserter(unsynced_paths_));
  std::optional<Error> path_failure = commit_together(members.commits, unsynced_paths_);
  if (!path_failure) unsynced_paths_.clear();

  std::vector<std::optional<Error>> failures;
  failures.reserve(members.commits.size());
  for (const Commit& commit : members.commits) failures.push_back(commit.failure);
  close_files(members.commits);
  committing.unlock();
  for (size_t number = 0; number < failures.size(); ++number) members.callbacks[number](failures[number]);
  return path_failure;
}

}  // namespace gcmcrypt::cmd
