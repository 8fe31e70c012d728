#include "cmd/batch/safety_rules.h"

#include "base/path.h"
#include "base/text.h"
#include "cmd/batch/commit/names.h"
#include "cmd/descriptors.h"

namespace gcmcrypt::cmd {
namespace {

// Any number of device nodes may stand for one disk.
FileId id_of_data(struct stat status) {
  if (S_ISBLK(status.st_mode)) {
    status.st_dev = status.st_rdev;
    status.st_ino = 0;
  }
  return FileId(status);
}

void refuse_to_remove_link(const std::string& path) {
  if (const auto entry = status_of(path, Links::kKeep); !entry || !S_ISLNK(entry->st_mode)) return;
  throw Error(Failure::kUsage, printable(path) + ": --remove would delete this link and leave its data",
              "name the file that it leads to");
}

}  // namespace

SafetyRules::SafetyRules(const JobPlan& plan, const KeySources& key_sources) : key_sources_(key_sources) {
  if (plan.naming.rule == Naming::Rule::kNoOutput) return;
  for (const std::string& operand : plan.operands) {
    if (const auto status = status_of_operand(operand)) named_inputs_.insert(id_of_data(*status));
  }
}

File SafetyRules::open_input(const Job& job, InputUse use) const {
  const bool consumes_it = use == InputUse::kRemove || use == InputUse::kReplace;
  const bool found = job.kind == Job::Kind::kFound;
  if (use == InputUse::kRemove && !found) refuse_to_remove_link(job.input);
  if (consumes_it && is_temporary_name(name_of(job.input))) {
    throw Error(Failure::kUsage, printable(job.input) + ": it may be another run's temporary file",
                "if it is not, rename it first");
  }
  // What a walk found may have become a link or a FIFO since.
  const int flags = O_RDONLY | (found ? O_NOFOLLOW : 0) | (found || use != InputUse::kRead ? O_NONBLOCK : 0);
  File file = open_named(job.input, flags);
  const struct stat status = file.status();
  if (S_ISDIR(status.st_mode))
    throw Error(Failure::kSystem, file.name() + ": it is a directory", "use --recursive");
  if ((found || consumes_it) && !S_ISREG(status.st_mode)) {
    throw Error(Failure::kUsage, file.name() + ": it is not a regular file");
  }
  if (consumes_it && key_sources_.contains(status)) {
    throw Error(Failure::kUsage,
                file.name() + ": this run's keys come from it, so it is never replaced or removed");
  }
  if (key_sources_.has_drained(status)) {
    throw Error(Failure::kUsage, file.name() + ": it cannot give both the keys and the data",
                "name the data's file");
  }
  return file;
}

void SafetyRules::refuse_to_overwrite(const Job& job, const io::FileSource* input, const std::string& path,
                                      const struct stat& status) const {
  const FileId id = id_of_data(status);
  const bool is_input = job.output_is_walked || named_inputs_.contains(id) ||
                        (input != nullptr && id == id_of_data(input->status()));
  if (!is_input && !key_sources_.contains(status)) return;
  const char* role = key_sources_.contains(status) ? "a key or passphrase file" : "an input";
  throw Error(Failure::kUsage,
              printable(path) + ": the output is also " + role + " of this run, and is never replaced",
              "choose another output");
}

}  // namespace gcmcrypt::cmd
