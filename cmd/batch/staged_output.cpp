#include "cmd/batch/staged_output.h"

#include "base/path.h"
#include "cmd/batch/attributes.h"
#include "cmd/batch/filler.h"
#include "cmd/batch/mtimes.h"
#include "cmd/batch/permissions.h"
#include "cmd/console.h"
#include "cmd/descriptors.h"

namespace gcmcrypt::cmd {
namespace {

using Fate = Commit::InputFate;

constexpr mode_t kPrivate = 0600;

mode_t mode_for(const Destination& destination, const Payload& payload, const OutputOptions& options) {
  // What will take its input's mode stays private until then.
  if (payload.content == Content::kPlaintext || (options.preserve && payload.has_input_file()))
    return kPrivate;
  return destination.replaces_file() ? (destination.old_entry->st_mode & DEFFILEMODE) | kPrivate
                                     : DEFFILEMODE;
}

// The old file is held open to lock it, and so that no other file gets its inode number meanwhile.
std::optional<File> hold(const std::string& path) try {
  return File::open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
} catch (const Error& error) {
  // One may replace a file that one cannot read. If it has changed, the commit will find that.
  const int cause = error.system_errno();
  if (cause != EACCES && cause != EPERM && cause != EAGAIN && cause != ENOENT && cause != ELOOP) throw;
  return std::nullopt;
}

Destination place_of(const std::string& path, const io::FileSource& input) {
  if (!input.is_whole_file()) throw Error(Failure::kUsage, input.name() + ": it is not a regular file");
  // Replacing a link would leave the old file behind it.
  const auto entry = status_of(path, Links::kKeep);
  Destination place{.path = entry && S_ISLNK(entry->st_mode) ? real_path(path) : path,
                    .old_entry = input.status()};
  unlock_directory(directory_of(place.path));
  return place;
}

}  // namespace

StagedOutput::StagedOutput(Destination destination, const Payload& payload, mode_t mode, bool is_sparse)
    : destination_(std::move(destination)),
      payload_(payload),
      staged_(std::make_unique<StagedFile>(destination_.path, mode)),
      sink_(*staged_, is_sparse) {
  if (destination_.old_entry) require_replaceable(destination_.path);
  if (umask_hinders_owner()) add_mode(file(), S_IRUSR);
}

size_t StagedOutput::min_header_size(io::Source* plaintext) const {
  if (!destination_.replaces_file()) return 0;
  timespec mtime{};
  if (payload_.is_all_of_input_file()) {
    mtime = payload_.input->status().st_mtim;
  } else {
    clock_gettime(CLOCK_REALTIME, &mtime);
  }
  const struct stat& old = *destination_.old_entry;
  if (!are_close(mtime, old.st_mtim)) return 0;
  return header_size_to_exceed(destination_.path, static_cast<uint64_t>(old.st_size), plaintext,
                               payload_.content == Content::kArmor);
}

void StagedOutput::end_data() {
  sink_.finish();
  if (payload_.is_all_of_input_file()) set_mtime(file(), payload_.input->status().st_mtim);
}

Commit StagedOutput::make_commit() {
  const auto& old = destination_.old_entry;
  if (destination_.replaces_file() && payload_.content != Content::kPlaintext &&
      static_cast<uint64_t>(old->st_size) == sink_.size() &&
      are_close(file().status().st_mtim, old->st_mtim)) {
    warn_once(file().name(),
              "its size and mtime stay the same, so a mirror that compares them will miss the change");
  }
  Commit commit;
  commit.size = sink_.size();
  commit.warnings = std::move(warnings_);
  commit.output = std::move(staged_);
  return commit;
}

FileOutput::FileOutput(std::string input_path, const Destination& destination, const Payload& payload,
                       const OutputOptions& options)
    : StagedOutput(destination, payload, mode_for(destination, payload, options), options.sparse),
      input_path_(std::move(input_path)),
      options_(options),
      old_file_(destination.replaces_file() ? hold(destination.path) : std::nullopt) {}

FileOutput FileOutput::create(const std::string& path, Content content) {
  static const OutputOptions synced{.sync = true};
  if (status_of(path, Links::kKeep)) throw output_exists(path, "choose another name");
  return {"", {path}, {content}, synced};
}

std::optional<Commit> FileOutput::finish() {
  std::optional<WatchedInput> input = check_input(payload_, !options_.remove);
  end_data();
  const bool is_plaintext = payload_.content == Content::kPlaintext;
  const bool preserves = options_.preserve && payload_.has_input_file();
  const bool removes = options_.remove && input;
  if (preserves) {
    preserve_attributes(payload_.input->file(), file());
  } else if (is_plaintext) {
    if (removes) keep_private_and_executable(*payload_.input, file());
  } else if (removes && has_other_owner_or_execute_bits(payload_.input->status(), file())) {
    // The other attributes would stand in the clear, and may tell where the data came from.
    preserve_attributes(payload_.input->file(), file(), ExtendedAttributes::kAccessList);
  } else if (destination_.replaces_file()) {
    limit_access(destination_.path, *destination_.old_entry, file());
  }
  if (destination_.replaces_file() && (is_plaintext || !preserves)) {
    if (auto loss = describe_lost_access(*destination_.old_entry, file())) warn_after_commit(*loss);
  }

  Commit commit = make_commit();
  commit.must_sync = options_.sync;
  commit.old_status = destination_.old_entry;
  commit.old_file = std::move(old_file_);
  // An input that came as a descriptor has no name that the commit could check.
  if (!descriptor_named(input_path_)) commit.input = std::move(input);
  commit.input_fate = options_.remove ? Fate::kRemoved : Fate::kKept;
  commit.input_path = input_path_;
  return commit;
}

InPlaceOutput::InPlaceOutput(const std::string& path, const Payload& payload)
    : StagedOutput(place_of(path, *payload.input), payload, kPrivate, false) {
  keep_owner(destination_.path, *payload.input, file());
}

std::optional<Commit> InPlaceOutput::finish() {
  end_data();
  keep_mode_and_extended_attributes(payload_.input->file(), file());
  Commit commit = make_commit();
  commit.input.emplace(*payload_.input);
  commit.input_fate = Fate::kReplaced;
  return commit;
}

void require_rewritable(const std::string& path) {
  if (const auto status = status_of(path, Links::kFollow); !status || !S_ISREG(status->st_mode)) return;
  const io::FileSource input(File::open(path, O_RDONLY | O_NONBLOCK));
  const InPlaceOutput trial(path, {Content::kCiphertext, &input});
}

}  // namespace gcmcrypt::cmd
