#include "cmd/batch/output.h"

#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "cmd/console.h"

namespace gcmcrypt::cmd {
namespace {

// Opening such a name again would lose the descriptor's position and its append mode.
std::optional<int> descriptor_named(std::string_view path) {
  if (path == "-" || path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  for (const std::string_view prefix : {"/dev/fd/", "/proc/self/fd/"}) {
    if (path.starts_with(prefix)) return parse_integer<int>(path.substr(prefix.size()));
  }
  return std::nullopt;
}

// A terminal, /dev/null or a socket can be read and written at once without harm.
bool holds_data(const struct stat& status) { return !S_ISCHR(status.st_mode) && !S_ISSOCK(status.st_mode); }

Error changed_error(const io::Source& input, const std::string& consequence) {
  return {Failure::kSystem, input.name() + ": it changed while it was read, so " + consequence,
          "try again when nothing is writing to it"};
}

}  // namespace

void OutputOptions::add_to(CommandLine& command) {
  command.group("Output");
  command.option("-o,--output", "FILE", path, "write to FILE; - is standard output");
  command.option("--output-dir", "DIR", directory, "write the outputs under DIR");
  command.flag("-f,--force", force, "replace an output that exists");
  command.flag("--update", update, update_help);
  command.flag("--sync", sync, "wait until each output is on disk");
  command.flag("--remove", remove, remove_help);
}

Output::Output(const Job& job, Content content, const OutputOptions& options, const Guard& guard)
    : job_(job), content_(content), options_(options) {
  if (const auto number = descriptor_named(job.output)) {
    is_direct_ = true;
    const File& file =
        direct_.emplace(File::duplicate(*number, job.output == "-" ? "standard output" : job.output));
    if (const struct stat status = file.status(); holds_data(status)) guard(file.name(), status);
  } else {
    examine_path(guard);
  }
  if (is_direct_ && options.remove) {
    throw Error(Failure::kUsage, printable(job.input) + ": --remove needs an output that is a regular file");
  }
}

void Output::examine_path(const Guard& guard) {
  const std::string& path = job_.output;
  const auto entry = status_of(path, Links::kKeep);
  if (!entry) return;
  name_is_taken_ = true;

  struct stat target = *entry;
  const bool is_link = S_ISLNK(entry->st_mode);
  const bool leads_somewhere = !is_link || stat(path.c_str(), &target) == 0;
  if (leads_somewhere && holds_data(target)) guard(path, target);
  if (S_ISDIR(target.st_mode)) {
    throw Error(Failure::kSystem, printable(path) + ": the output is a directory",
                "to write into one, use --output-dir");
  }
  if (leads_somewhere && !S_ISREG(target.st_mode)) {
    if (job_.kind == Job::Kind::kFound)
      throw Error(Failure::kSystem, printable(path) + ": the output is a special file");
    is_direct_ = true;
    return;
  }

  if (!options_.force && !options_.update) throw output_exists(path, options_.exists_hint);
  job_.refuse_if_twin_is(*entry);
  // A link is followed only where the user named it. Elsewhere it is replaced itself, since it could
  // lead to another job's output, or have been planted.
  if (is_link && !(leads_somewhere && options_.path)) return;
  if (is_link) job_.output = real_path(path);
  replaced_ = target;
}

bool Output::may_skip(const io::FileSource& input) const {
  return options_.update && !options_.remove && replaced_ && input.is_whole_file() &&
         mtime_of(*replaced_) == mtime_of(input.status());
}

void Output::keep_if_newer(const io::FileSource& input) const {
  if (options_.force || !replaced_ || mtime_of(*replaced_) <= mtime_of(input.status())) return;
  throw Error(Failure::kSystem, printable(job_.output) + ": kept, since it is newer than " + input.name(),
              "use -f to replace it all the same");
}

io::Sink& Output::open() {
  if (!is_direct_) {
    const OutputFile& built = built_.emplace(job_.output, content_ == Content::kPlaintext ? 0600 : 0666);
    sink_ = std::make_unique<io::FileSink>(built.file());
    return *sink_;
  }
  const File& file = direct_ ? *direct_ : direct_.emplace(File::open(job_.output, O_WRONLY));
  if (content_ == Content::kCiphertext && isatty(file.number()) != 0) {
    throw Error(Failure::kUsage, file.name() + ": binary ciphertext is not written to a terminal",
                "redirect it, name a file with -o, or use -a for text");
  }
  sink_ = std::make_unique<io::StreamSink>(file);
  return *sink_;
}

void Output::commit() {
  if (built_) return name_is_taken_ ? built_->replace() : built_->create(options_.sync || options_.remove);
  if (!direct_) return;
  if (options_.sync) direct_->sync();
  direct_->flush();
}

void Output::commit_whole(const io::FileSource& input) {
  if (built_ && input.is_whole_file()) copy_mtime(input.status(), built_->file());
  const struct stat now = input.file().status();
  const bool changed = input.is_whole_file() && !input.is_unchanged(now);
  // A log that grew has a true prefix. A file written in place may give a state that it never had.
  if (changed && now.st_size <= input.status().st_size)
    throw changed_error(input, "what was read cannot be trusted");
  commit();
  if (options_.remove) return remove_input(input);
  if (changed) warn(input.name() + ": it grew while it was read; the output holds what was read");
}

void Output::remove_input(const io::FileSource& input) const {
  require_unchanged(job_.input, input, "it was not removed");
  if (uninterrupted([&] { return unlink(job_.input.c_str()); }) != 0)
    throw file_error(job_.input, "cannot remove");
  if (input.status().st_nlink > 1) warn(input.name() + ": removed, but its other hard links remain");
  try {
    sync_directory(directory_of(job_.input));
  } catch (const Error& error) {
    // Failing now would tell the user that the input is still there.
    warn(std::string(error.what()) + "; after a crash, " + input.name() + " may be back");
  }
}

void copy_mtime(const struct stat& from, const File& to) {
  const timespec times[] = {{0, UTIME_OMIT}, from.st_mtim};
  if (uninterrupted([&] { return futimens(to.number(), times); }) == 0) return;
  // Some mounts do not let users set times. The data matters more.
  if (errno != EPERM && errno != EOPNOTSUPP && errno != ENOSYS)
    throw file_error(to.name(), "cannot set its mtime");
}

void require_unchanged(const std::string& path, const io::FileSource& input, const std::string& consequence) {
  if (const auto now = status_of(path, Links::kKeep); now && input.is_unchanged(*now)) return;
  throw changed_error(input, consequence);
}

}  // namespace gcmcrypt::cmd
