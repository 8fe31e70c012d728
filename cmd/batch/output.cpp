#include "cmd/batch/output.h"

namespace gcmcrypt::cmd {

void Output::commit() {
  std::optional<Commit> commit = finish();
  if (!commit) return;
  commit_together({&*commit, 1});
  if (commit->failure) throw Error(*commit->failure);
}

std::optional<WatchedInput> Output::check_input(const Payload& payload, bool warns_of_growth) {
  if (!payload.is_all_of_input_file()) return std::nullopt;
  WatchedInput input(*payload.input);
  if (input.require_true_prefix() && warns_of_growth)
    warn_after_commit(input.file().name() + ": it grew while it was read; the output holds what was read");
  return input;
}

}  // namespace gcmcrypt::cmd
