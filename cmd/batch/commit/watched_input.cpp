#include "cmd/batch/commit/watched_input.h"

namespace gcmcrypt::cmd {
namespace {

using namespace std::chrono_literals;

std::chrono::duration<double> seconds_of(const timespec& time) {
  return std::chrono::duration<double>(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

WatchedInput::WatchedInput(const io::FileSource& source)
    : file_(source.shared_file()),
      fingerprint_(source.fingerprint()),
      status_(source.status()),
      first_size_(status_.st_size) {}

bool WatchedInput::still_holds_what_was_read(bool trusts_times) {
  const struct stat now = file_->status();
  if (trusts_times && io::is_untouched(now, status_)) return true;
  // Links and chmod move the ctime too, so only the bytes can tell.
  if (!fingerprint_ || !fingerprint_->matches(*file_)) return false;
  status_ = now;
  return true;
}

// Two writes within one tick of the file system's clock leave the same timestamps.
bool WatchedInput::may_change_within_a_tick() const {
  const bool is_coarse = status_.st_ctim.tv_nsec % 10'000'000 == 0;
  return fingerprint_ &&
         fingerprint_->started().time_since_epoch() - seconds_of(status_.st_ctim) < (is_coarse ? 2s : 20ms);
}

bool WatchedInput::require_true_prefix() {
  // An input without a fingerprint is ciphertext, whose authentication would have shown a change.
  if (fingerprint_ && !still_holds_what_was_read(true)) throw changed("what was read cannot be trusted");
  return status_.st_size > first_size_;
}

void WatchedInput::require_unchanged(const std::string& consequence) {
  const struct stat before = status_;
  if (!still_holds_what_was_read(!may_change_within_a_tick()) || status_.st_size != first_size_)
    throw changed(consequence);
  // If the timestamps moved and a part was never read, the fingerprint cannot vouch for that part.
  const bool has_moved = !io::is_untouched(status_, before);
  if (has_moved && fingerprint_->end() != static_cast<uint64_t>(first_size_)) throw changed(consequence);
}

Error WatchedInput::changed(const std::string& consequence) const {
  return {Failure::kSystem, file_->name() + ": it changed while it was read, so " + consequence,
          "try again when nothing is writing to it"};
}

}  // namespace gcmcrypt::cmd
