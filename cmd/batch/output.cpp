#include "cmd/batch/output.h"

#include "base/path.h"
#include "base/text.h"
#include "cmd/batch/attributes.h"
#include "cmd/batch/filler.h"
#include "cmd/batch/mtimes.h"
#include "cmd/console.h"
#include "cmd/descriptors.h"

namespace gcmcrypt::cmd {
namespace {

using Fate = Commit::InputFate;

const OutputOptions& synced_options() {
  static const OutputOptions options = [] {
    OutputOptions synced;
    synced.sync = true;
    synced.exists_hint = "choose another name";
    return synced;
  }();
  return options;
}

// A terminal, /dev/null or a socket can be read and written at once without harm.
bool holds_data(const struct stat& status) { return !S_ISCHR(status.st_mode) && !S_ISSOCK(status.st_mode); }

void refuse_mount_point(const std::string& path) {
  struct statx status {};
  if (statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, 0, &status) != 0) return;
  if ((status.stx_attributes & STATX_ATTR_MOUNT_ROOT) == 0) return;
  throw Error(Failure::kSystem, printable(path) + ": cannot replace it, since it is a bind mount",
              "mount its directory instead, or write another file and copy that over it");
}

void commit_now(Commit commit) {
  commit_together({&commit, 1});
  if (commit.failure) throw Error(*commit.failure);
}

}  // namespace

Output::Output(Job job, Content content, const OutputOptions& options, const Guard& guard,
               const io::FileSource* input, Submit submit)
    : job_(std::move(job)), content_(content), options_(options), input_(input), submit_(std::move(submit)) {
  if (descriptor_named(job_.output)) {
    is_direct_ = true;
    const File file = open_named(job_.output, O_WRONLY);
    if (const struct stat status = file.status(); holds_data(status)) guard(file.name(), status);
  } else {
    examine_path(guard);
  }
  if (is_direct_ && options.remove) {
    throw Error(Failure::kUsage, printable(job_.input) + ": --remove needs an output that is a regular file");
  }
}

Output::Output(InPlace, const std::string& path, const io::FileSource& input, Content content, Submit submit)
    : job_{.input = path, .output = path},
      content_(content),
      options_(synced_options()),
      input_(&input),
      submit_(std::move(submit)),
      is_in_place_(true),
      replaced_(input.status()) {
  if (!input.is_whole_file()) throw Error(Failure::kUsage, input.name() + ": it is not a regular file");
  // Replacing a link would leave the old file behind it.
  if (const auto entry = status_of(path, Links::kKeep); entry && S_ISLNK(entry->st_mode))
    job_.output = real_path(path);
}

Output Output::new_file(const std::string& path, Content content) {
  return {Job{.output = path}, content, synced_options(), [](const std::string&, const struct stat&) {}};
}

Output Output::in_place(const std::string& path, const io::FileSource& input, Content content,
                        Submit submit) {
  return {InPlace{}, path, input, content, std::move(submit)};
}

void Output::examine_path(const Guard& guard) {
  const std::string& path = job_.output;
  old_entry_ = status_of(path, Links::kKeep);
  if (!old_entry_) return;

  struct stat target = *old_entry_;
  const bool is_link = S_ISLNK(target.st_mode);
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
  job_.refuse_if_twin_is(*old_entry_);
  // A link is followed only where the user named it. Elsewhere it is replaced itself, since it could
  // lead to another job's output, or have been planted.
  if (is_link && !(leads_somewhere && options_.path)) return;
  if (is_link) job_.output = real_path(path);
  old_entry_ = replaced_ = target;
}

bool Output::may_skip() const {
  return options_.update && !options_.remove && replaced_ && has_whole_input() &&
         has_mtime_of(*replaced_, input_->status());
}

void Output::keep_if_newer() const {
  if (options_.force || !replaced_ || input_ == nullptr) return;
  const struct stat& input = input_->status();
  if (mtime_of(*replaced_) <= mtime_of(input) || has_mtime_of(*replaced_, input)) return;
  throw Error(Failure::kSystem, printable(job_.output) + ": kept, since it is newer than " + input_->name(),
              "use -f to replace it all the same");
}

size_t Output::min_header_size(io::Source* plaintext) const {
  if (!replaced_) return 0;
  const bool takes_input_mtime = has_whole_input() && (plaintext == nullptr || plaintext == input_);
  timespec mtime{};
  if (takes_input_mtime) {
    mtime = input_->status().st_mtim;
  } else {
    clock_gettime(CLOCK_REALTIME, &mtime);
  }
  if (!are_close(mtime, replaced_->st_mtim)) return 0;
  return header_size_to_exceed(job_.output, static_cast<uint64_t>(replaced_->st_size), plaintext,
                               content_ == Content::kArmor);
}

io::Sink& Output::open() {
  if (is_direct_) {
    DirectOutput& direct = direct_.emplace(job_.output, content_, options_);
    if (content_ != Content::kPlaintext && input_ != nullptr) {
      const uint64_t size = input_->size().value_or(0);
      direct.require_room(content_ == Content::kArmor ? size / 3 * 4 : size);
    }
    return direct.sink();
  }
  if (replaced_) refuse_mount_point(job_.output);
  if (replaced_ && !is_in_place_) hold_old_file();
  // What will take another file's mode stays private until then.
  const bool is_private =
      content_ == Content::kPlaintext || is_in_place_ || (options_.preserve && has_whole_input());
  staged_ = std::make_unique<StagedFile>(job_.output, is_private ? 0600 : 0666);
  if (is_in_place_) keep_owner(input_->status(), staged_->file());
  return file_sink_.emplace(*staged_, options_.sparse);
}

// To lock it by, and so that its inode's number is not given to another file meanwhile.
void Output::hold_old_file() try {
  old_file_ = File::open(job_.output, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
} catch (const Error& error) {
  // One may replace a file that one cannot read. If it has changed, the commit will find that.
  const int cause = error.system_errno();
  if (cause != EACCES && cause != EPERM && cause != EAGAIN && cause != ENOENT && cause != ELOOP) throw;
}

void Output::set_attributes() {
  const File& file = staged_->file();
  if (is_in_place_) return keep_mode_and_extended_attributes(input_->file(), file);
  if (options_.preserve && has_whole_input()) {
    preserve_attributes(input_->file(), file);
  } else if (options_.remove && has_whole_input()) {
    warn_if_removal_loses_attributes(input_->status(), input_->name(), file);
  }
}

Commit Output::prepare_commit(std::optional<WatchedInput> input) {
  set_attributes();
  const File& file = staged_->file();
  if (replaced_ && content_ == Content::kPlaintext) {
    if (auto loss = describe_lost_access(*replaced_, file)) warn_once_committed(std::move(*loss));
  } else if (replaced_ && static_cast<uint64_t>(replaced_->st_size) == file_sink_->size() &&
             are_close(file.status().st_mtim, replaced_->st_mtim)) {
    warn_once(file.name(),
              "its size and mtime stay the same, so a mirror that compares them will miss the change");
  }

  Commit commit;
  commit.size = file_sink_->size();
  commit.must_sync = options_.sync;
  commit.old_status = old_entry_;
  commit.old_file = std::move(old_file_);
  commit.input = std::move(input);
  commit.input_fate = is_in_place_ ? Fate::kReplaced : options_.remove ? Fate::kRemoved : Fate::kKept;
  commit.input_path = job_.input;
  commit.warnings = std::move(warnings_);
  file_sink_.reset();
  commit.output = std::move(staged_);
  return commit;
}

void Output::commit() {
  if (direct_) return direct_->finish();
  if (!staged_) return;
  file_sink_->flush();
  commit_now(prepare_commit(is_in_place_ ? std::optional(WatchedInput(*input_)) : std::nullopt));
}

JobResult Output::commit_whole() {
  if (!has_whole_input()) {
    commit();
    return JobResult::kDone;
  }
  std::optional<WatchedInput> input(*input_);
  if (!is_in_place_ && input->require_true_prefix() && !options_.remove)
    warn_once_committed(input_->name() + ": it grew while it was read; the output holds what was read");
  if (direct_) {
    direct_->finish();
    for (const std::string& warning : warnings_) warn(warning);
    return JobResult::kDone;
  }

  file_sink_->flush();
  copy_mtime(input_->status(), staged_->file());
  // A file that was passed open has no name to be found under.
  if (!is_in_place_ && descriptor_named(job_.input)) input.reset();
  Commit commit = prepare_commit(std::move(input));
  if (!submit_) {
    commit_now(std::move(commit));
    return JobResult::kDone;
  }
  submit_(std::move(commit));
  return JobResult::kSubmitted;
}

}  // namespace gcmcrypt::cmd
