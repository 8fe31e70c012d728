#include "cmd/batch/destination.h"

#include "base/path.h"
#include "base/text.h"
#include "cmd/batch/direct_output.h"
#include "cmd/batch/staged_output.h"
#include "cmd/descriptors.h"

namespace gcmcrypt::cmd {
namespace {

// A terminal, /dev/null or a socket can be read and written at once without harm.
bool holds_data(const struct stat& status) { return !S_ISCHR(status.st_mode) && !S_ISSOCK(status.st_mode); }

Destination examine_path(const Job& job, const OutputOptions& options, const OverwriteGuard& guard) {
  const std::string& path = job.output;
  const auto entry = status_of(path, Links::kKeep);
  if (!entry) return {path};

  const bool is_link = S_ISLNK(entry->st_mode);
  const auto followed = is_link ? try_status_of(path, Links::kFollow) : entry;
  struct stat target = followed.value_or(*entry);
  if (followed && holds_data(target)) guard(path, target);
  if (S_ISDIR(target.st_mode)) {
    throw Error(Failure::kSystem, printable(path) + ": the output is a directory",
                "to write into one, use --output-dir");
  }
  // A link that -o did not name is itself replaced: it may have been planted, or lead to another output.
  if (!options.path) target = *entry;

  if (!S_ISREG(target.st_mode) && !S_ISLNK(target.st_mode)) {
    if (!options.path) {
      throw Error(Failure::kSystem, printable(path) + ": the output is a special file",
                  "to write to it, name it with -o");
    }
    if (S_ISBLK(target.st_mode) && !options.force)
      throw Error(Failure::kSystem, printable(path) + ": the output is a block device", options.exists_hint);
    return {.path = path, .is_direct = true};
  }
  if (!options.force && !options.update) throw output_exists(path, options.exists_hint);
  refuse_twin(job, *entry);
  return {.path = is_link && S_ISREG(target.st_mode) ? real_path(path) : path, .old_entry = target};
}

}  // namespace

void refuse_twin(const Job& job, const struct stat& status) {
  const auto other = job.twin.empty() ? std::nullopt : status_of(job.twin, Links::kKeep);
  if (!other || FileId(*other) != FileId(status)) return;
  throw Error(Failure::kUsage, printable(job.output) + ": this is also the output " + printable(job.twin),
              "this file system does not tell upper case from lower: rename one of the inputs");
}

Destination examine_destination(const Job& job, const OutputOptions& options, const OverwriteGuard& guard) {
  Destination destination{.path = job.output, .is_direct = true};
  if (job.output == "-" || (options.path && descriptor_named(job.output))) {
    const File file = open_named(job.output, O_WRONLY);
    if (const struct stat status = file.status(); holds_data(status)) guard(file.name(), status);
  } else {
    destination = examine_path(job, options, guard);
  }
  if (destination.is_direct && options.remove)
    throw Error(Failure::kUsage, printable(job.input) + ": --remove needs an output that is a regular file");
  return destination;
}

std::unique_ptr<Output> open_output(const Job& job, const Destination& destination, const Payload& payload,
                                    const OutputOptions& options) {
  if (destination.is_direct) return std::make_unique<DirectOutput>(destination.path, payload, options);
  return std::make_unique<FileOutput>(job.input, destination, payload, options);
}

}  // namespace gcmcrypt::cmd
