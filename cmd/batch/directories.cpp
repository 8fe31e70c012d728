#include "cmd/batch/directories.h"

#include "base/path.h"
#include "base/text.h"
#include "cmd/batch/attributes.h"
#include "cmd/batch/destination.h"
#include "cmd/batch/permissions.h"
#include "cmd/console.h"
#include "cmd/descriptors.h"

namespace gcmcrypt::cmd {
namespace {

std::optional<mode_t> mode_of_directory(const std::string& path) {
  const auto status = status_of_operand(path);
  return status && S_ISDIR(status->st_mode) ? std::optional(status->st_mode & ACCESSPERMS) : std::nullopt;
}

// An output directory is as private as the one that it mirrors.
mode_t mode_to_mirror(const std::string& input) { return mode_of_directory(input).value_or(0777) | S_IRWXU; }

std::string without_final_slashes(const std::string& path) {
  return path.substr(0, path.find_last_not_of('/') + 1);
}

File open_directory(const std::string& path) { return File::open(path, O_RDONLY | O_DIRECTORY); }

void warn_of_collision(const std::string& file, const std::string& directory) {
  warn(printable(file) + " and the directory " + printable(directory) +
       " would decrypt to one name; one of them may be stale");
}

}  // namespace

OutputDirectories::OutputDirectories(const JobPlan& plan, const OutputOptions& options, bool is_dry_run,
                                     CommitGroup& commits)
    : plan_(plan),
      options_(options),
      is_dry_run_(is_dry_run),
      commits_(commits),
      may_hold_stale_outputs_(plan.naming.rule == Naming::Rule::kAddSuffix) {
  if (!plan.output_directory || is_dry_run) return;
  const std::string& first = plan.operands.front();
  if (make(*plan.output_directory, mode_to_mirror(first))) may_hold_stale_outputs_ = false;
  if (plan.recursive && plan.operands.size() == 1) follow(first, *plan.output_directory);
}

bool OutputDirectories::make(const std::string& path, mode_t mode) {
  const auto try_to_make = [&] { return uninterrupted([&] { return mkdir(path.c_str(), mode); }) == 0; };
  bool is_new = try_to_make();
  if (!is_new && errno != EEXIST) {
    const bool lacks_parent = errno == ENOENT;
    const std::string parent = directory_of(without_final_slashes(path));
    if (lacks_parent && parent != path && !path.empty()) make(parent, 0777);
    is_new = try_to_make();
    if (!is_new && errno != EEXIST) throw file_error(path, "cannot make the directory");
  }
  // If this fails, so does the first file in it, with a better message.
  if (const auto status = is_new && umask_hinders_owner() ? status_of(path, Links::kKeep) : std::nullopt)
    std::ignore = fchmodat(AT_FDCWD, path.c_str(), (status->st_mode & ALLPERMS) | S_IRWXU, 0);
  // A directory that already existed is synced too, since the run that made it may not have done that.
  if ((options_.sync || options_.remove) && (is_new || mode_of_directory(path)))
    commits_.add_path(join_path(path, ".."));
  return is_new;
}

void OutputDirectories::enter(const Job& job) {
  look_for_stale_file(without_final_slashes(job.output.empty() ? job.input : job.output));
  if (job.output.empty()) return;
  if (!is_dry_run_) make(job.output, mode_to_mirror(job.input));
  // A link could lead to another directory's outputs, or out of the tree.
  const auto status = status_of(job.output, Links::kKeep);
  if (!status && is_dry_run_) return;
  if (!status || !S_ISDIR(status->st_mode)) {
    throw Error(Failure::kSystem,
                printable(job.output) + ": a link or a file stands where a directory is needed",
                "move it away");
  }
  refuse_twin(job, *status);
  if (!is_dry_run_) follow(job.input, job.output);
}

void OutputDirectories::follow(const std::string& input, const std::string& output) const {
  const auto mode = mode_of_directory(input);
  if (!mode) return;
  if (options_.preserve) preserve_attributes(open_directory(input), open_directory(output));
  if ((*mode & S_IWUSR) == 0) unlock_directory(output);
}

void OutputDirectories::look_for_stale_file(const std::string& directory) const {
  const std::string file = directory + plan_.naming.suffix;
  if (may_hold_stale_outputs_ && type_of(file, Links::kKeep) == S_IFREG) warn_of_collision(file, directory);
}

void OutputDirectories::look_for_stale_directory(const Job& job) const {
  if (!may_hold_stale_outputs_ || !plan_.output_directory) return;
  const std::string directory = job.output.substr(0, job.output.size() - plan_.naming.suffix.size());
  if (type_of(directory, Links::kKeep) == S_IFDIR) warn_of_collision(job.output, directory);
}

}  // namespace gcmcrypt::cmd
