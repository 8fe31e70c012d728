#include "cmd/batch/commit/commit.h"

#include <list>
#include <thread>

#include "base/path.h"
#include "base/random.h"
#include "base/text.h"
#include "cmd/batch/commit/file_lock.h"
#include "cmd/batch/commit/names.h"
#include "cmd/batch/commit/sync_round.h"
#include "cmd/console.h"

namespace gcmcrypt::cmd {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Fate = Commit::InputFate;
using Commits = std::vector<Commit*>;
using Locks = std::list<FileLock>;

// Locks are held only for the syncs of one group, so a run that holds one longer is probably suspended.
constexpr auto kLongestWait = 15s;

// Runs one step of a commit that has not failed yet.
template <class Step>
void attempt(Commit& commit, Step step) try {
  if (!commit.failure) step();
} catch (const std::exception&) {
  commit.failure = current_error();
}

std::optional<Error> sync_data(const Commits& commits, std::span<const std::string> other_paths) {
  SyncRound round;
  std::optional<Error> path_failure;
  for (const std::string& path : other_paths) round.add_path(path, path_failure);
  for (Commit* commit : commits) {
    attempt(*commit, [&] {
      commit->output->finish(commit->is_durable());
      if (commit->is_durable()) round.add_file(*commit->output, commit->failure);
    });
  }
  round.run();
  for (Commit* commit : commits) {
    if (!commit->failure) commit->failure = path_failure;
  }
  return path_failure;
}

// Takes all of the commit's locks or none, so that no two runs wait for each other.
bool take_locks(const Commit& commit, Locks& held) {
  Locks locks;
  const auto take = [&](const File& file, FileLock::Use use) {
    return !locks.emplace_back(file, use).is_contended();
  };
  const auto input_use = commit.input_fate == Fate::kKept ? FileLock::Use::kRead : FileLock::Use::kChange;
  if (commit.input && !take(commit.input->file(), input_use)) return false;
  if (commit.old_file && !take(*commit.old_file, FileLock::Use::kChange)) return false;
  if (commit.is_durable() && !take(commit.output->file(), FileLock::Use::kChange)) return false;
  held.splice(held.end(), locks);
  return true;
}

void require_input_in_place(const Commit& commit, const WatchedInput& input) {
  const bool is_kept = commit.input_fate == Fate::kKept;
  const auto now = status_of(commit.input_path, Links::kFollow);
  // An input that was deleted meanwhile does no harm, provided that we remove and replace nothing.
  if (now ? is_same_file(commit.input_path, *now, input.status()) : is_kept && !commit.old_status) return;
  throw input.changed(is_kept ? "its output was not written" : "it was not removed");
}

void give_name(Commit& commit) {
  StagedFile& output = *commit.output;
  if (commit.input && commit.input_fate == Fate::kReplaced) {
    commit.input->require_unchanged("it was not replaced");
    if (!output.replace(commit.input->status())) throw commit.input->changed("it was not replaced");
    return;
  }
  if (commit.input) require_input_in_place(commit, *commit.input);
  if (!commit.old_status || !status_of(output.path(), Links::kKeep)) return output.create();
  if (output.replace(*commit.old_status)) return;
  throw Error(Failure::kSystem, output.file().name() + ": it changed meanwhile, so it was not replaced",
              "try again when nothing else is writing to it");
}

void take_back(Commit& commit, const Error& cause) try {
  if (commit.output->undo()) return;
  commit.failure.emplace(Failure::kSystem, commit.output->file().name() +
                                               ": it was replaced, but may not be on disk: " + cause.what());
} catch (const std::exception&) {
  commit.failure = current_error();
}

// The files are synced again, since on some file systems only that records their links.
void sync_names(const Commits& named) {
  SyncRound round;
  for (Commit* commit : named) {
    round.add_file(*commit->output, commit->failure);
    round.add_path(directory_of(commit->output->path()), commit->failure);
  }
  round.run();
  for (Commit* commit : named) {
    if (const std::optional<Error> cause = commit->failure) take_back(*commit, *cause);
  }
}

// Other programs ignore our locks, and may have moved or changed the output.
void require_output_in_place(const Commit& commit) {
  const auto now = status_of(commit.output->path(), Links::kKeep);
  const auto size = static_cast<off_t>(commit.size);
  if (now && now->st_size == size &&
      is_same_file(commit.output->path(), *now, commit.output->file().status()))
    return;
  throw Error(Failure::kSystem, printable(commit.input_path) + ": it was not removed, since its output " +
                                    commit.output->file().name() + " changed meanwhile");
}

void remove_input(Commit& commit, WatchedInput& input) {
  require_output_in_place(commit);
  input.require_unchanged("it was not removed");
  if (!remove_version(commit.input_path, input.status())) throw input.changed("it was not removed");
  if (input.status().st_nlink > 1)
    commit.warnings.push_back(input.file().name() + ": removed, but its other hard links remain");
}

// From here on a failure to sync is only a warning, since an error implies that the old files remain.
void remove_old_files(const Commits& named) {
  SyncRound round;
  std::optional<Error> sync_failure;
  for (Commit* commit : named) {
    if (commit->failure) continue;
    const StagedFile& output = *commit->output;
    try {
      if (commit->output->discard_old()) round.add_path(directory_of(output.path()), sync_failure);
    } catch (const Error& error) {
      warn(std::string(error.what()) + "; it is what " + output.file().name() + " replaced");
    }
    attempt(*commit, [&] {
      if (!commit->input || commit->input_fate != Fate::kRemoved) return;
      remove_input(*commit, *commit->input);
      round.add_path(directory_of(commit->input_path), sync_failure);
    });
  }
  round.run();
  if (sync_failure) warn(std::string(sync_failure->what()) + "; after a crash, what was removed may be back");
}

// Commits those whose locks are free, and returns the rest.
Commits commit_uncontended(const Commits& commits) {
  Locks locks;
  std::optional<SignalDeferral> deferral;
  Commits named;
  Commits contended;
  for (Commit* commit : commits) {
    if (commit->failure) continue;
    if (!take_locks(*commit, locks)) {
      contended.push_back(commit);
      continue;
    }
    if (commit->is_durable() && !deferral) deferral.emplace();
    attempt(*commit, [&] { give_name(*commit); });
    if (!commit->failure && commit->is_durable()) named.push_back(commit);
  }
  sync_names(named);
  remove_old_files(named);
  return contended;
}

// The pause is random, so that two runs that collided do not collide again.
void pause_briefly() {
  std::array<uint8_t, 1> random{};
  fill_random(random);
  std::this_thread::sleep_for(1ms + random[0] * 50us);
}

void commit_all(Commits waiting) {
  // A file may also wait for another of this group, if the two are hard links.
  for (auto deadline = Clock::now() + kLongestWait; !waiting.empty() && Clock::now() < deadline;) {
    const size_t before = waiting.size();
    waiting = commit_uncontended(waiting);
    if (waiting.size() == before) {
      pause_briefly();
    } else {
      deadline = Clock::now() + kLongestWait;
    }
  }
  for (Commit* commit : waiting) {
    commit->failure.emplace(
        Failure::kSystem,
        commit->output->file().name() + ": not written, since another run has it or its input locked",
        "try again when that run has ended");
  }
}

}  // namespace

std::optional<Error> commit_together(std::span<Commit> commits, std::span<const std::string> other_paths) {
  Commits all;
  for (Commit& commit : commits) all.push_back(&commit);
  std::optional<Error> path_failure = sync_data(all, other_paths);
  commit_all(std::move(all));
  for (const Commit& commit : commits) {
    if (commit.failure) continue;
    for (const std::string& warning : commit.warnings) warn(warning);
  }
  return path_failure;
}

bool is_out_of_space(const Error& error) {
  return error.system_errno() == ENOSPC || error.system_errno() == EDQUOT;
}

}  // namespace gcmcrypt::cmd
