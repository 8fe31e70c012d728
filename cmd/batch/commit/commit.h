// The one way in which files are named, replaced and removed. docs/architecture.md gives the protocol.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "cmd/batch/commit/staged_file.h"
#include "cmd/batch/commit/watched_input.h"

namespace gcmcrypt::cmd {

// A finished output, and all that must hold for it to take its place.
struct Commit {
  enum class InputFate { kKept, kRemoved, kReplaced };

  bool is_durable() const { return must_sync || old_status || input_fate != InputFate::kKept; }

  std::unique_ptr<StagedFile> output;
  uint64_t size = 0;
  bool must_sync = false;

  // What had the output's name when that was examined, unless it is the input. The file is open if it can be.
  std::optional<struct stat> old_status;
  std::optional<File> old_file;

  std::optional<WatchedInput> input;
  InputFate input_fate = InputFate::kKept;
  // The commit fails if another file has taken this name, so that a stale output never hides a newer version.
  // Unused if the input is replaced.
  std::string input_path;

  // Printed if it succeeds.
  std::vector<std::string> warnings;
  // Set if it fails. Then the input and the old file are in place, or the message says otherwise.
  std::optional<Error> failure;
};

// Commits each, or sets its failure; the durable ones share their syncs. None is named until `other_paths`,
// such as the directories made for them, are on disk too. Returns the failure to sync those, if any.
std::optional<Error> commit_together(std::span<Commit> commits,
                                     std::span<const std::string> other_paths = {});

bool is_out_of_space(const Error& error);

}  // namespace gcmcrypt::cmd
