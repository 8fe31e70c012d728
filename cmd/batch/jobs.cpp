#include "cmd/batch/jobs.h"

#include <dirent.h>
#include <strings.h>

#include <algorithm>

#include "base/path.h"
#include "base/text.h"

namespace gcmcrypt::cmd {
namespace {

using Kind = Job::Kind;
using Rule = Naming::Rule;

std::string with_slash(const std::string& directory) { return join_path(directory, ""); }

bool is_within(const std::string& real_directory, const std::string& real_root) {
  return with_slash(real_directory).starts_with(with_slash(real_root));
}

bool is_directory(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

bool differ_at_most_in_case(const std::string& a, const std::string& b) {
  return strcasecmp(a.c_str(), b.c_str()) == 0;
}

// Some file systems leave the type out of their listings.
mode_t type_of(const dirent& entry, const std::string& directory) {
  if (entry.d_type != DT_UNKNOWN) return DTTOIF(mode_t{entry.d_type});
  const auto status = status_of(directory + entry.d_name, Links::kKeep);
  return status ? status->st_mode & S_IFMT : 0;
}

struct CloseDirectory {
  void operator()(DIR* stream) const { closedir(stream); }
};

}  // namespace

void Job::refuse_if_twin_is(const struct stat& status) const {
  const auto other = twin.empty() ? std::nullopt : status_of(twin, Links::kKeep);
  if (!other || FileId(*other) != FileId(status)) return;
  throw Error(Failure::kUsage, printable(output) + ": this is also the output " + printable(twin),
              "this file system does not tell upper case from lower: rename one of the inputs");
}

JobList::JobList(JobPlan plan) : plan_(std::move(plan)) {
  Level& top = levels_.emplace_back();
  if (const auto& directory = plan_.output_directory) {
    top.output = with_slash(*directory);
    real_output_ = real_path(*directory);
    output_id_.emplace(File::open(*directory, O_PATH | O_DIRECTORY).status());
  }
  for (const std::string& operand : std::exchange(plan_.operands, {})) add_operand(top, operand);
  // Without a shared output directory, nothing can collide, and the user's order stands.
  top.sorted = !top.output;
}

void JobList::add_operand(Level& level, const std::string& operand) {
  const bool is_root = plan_.recursive && operand != "-" && is_directory(operand);
  if (is_root) real_roots_.push_back(real_path(operand));
  if (is_root && level.output) {
    level.unlisted.push_back(&level.directories.emplace_back(with_slash(operand)));
    return;
  }
  const std::string name = name_of(operand);
  const std::string directory = operand.substr(0, operand.size() - name.size());
  if (level.directories.empty() || level.directories.back() != directory)
    level.directories.push_back(directory);
  level.entries.push_back({&level.directories.back(), name, is_root ? Kind::kDirectory : Kind::kNamed});
}

bool JobList::takes(std::string_view name) const {
  const bool has_suffix = name.ends_with(plan_.naming.suffix);
  return plan_.naming.rule == Rule::kAddSuffix ? !has_suffix || plan_.output_directory : has_suffix;
}

bool JobList::is_in_walk(const std::string& path) const {
  if (real_roots_.empty() || !takes(name_of(path))) return false;
  const std::string directory = real_path(directory_of(path));
  return std::ranges::any_of(real_roots_, [&](const std::string& root) {
    const bool passed_over =
        output_id_ && !is_within(root, real_output_) && is_within(directory, real_output_);
    return is_within(directory, root) && !passed_over;
  });
}

void JobList::list(Level& level, const std::string& directory) {
  const std::unique_ptr<DIR, CloseDirectory> stream(opendir(directory.c_str()));
  if (!stream) throw file_error(directory, "cannot list");
  for (;;) {
    errno = 0;
    const dirent* found = readdir(stream.get());
    if (found == nullptr) break;
    std::string name = found->d_name;
    const mode_t type = type_of(*found, directory);
    if (type == S_IFDIR) {
      if (name != "." && name != "..")
        level.entries.push_back({&directory, std::move(name), Kind::kDirectory});
    } else if (type != S_IFREG) {
      ++links_and_special_files_;
    } else if (takes(name)) {
      level.entries.push_back({&directory, std::move(name), Kind::kFound});
    }
  }
  if (errno != 0) throw file_error(directory, "cannot list");
}

std::optional<Job> JobList::next() {
  while (!levels_.empty()) {
    Level& level = levels_.back();
    if (!level.unlisted.empty()) {
      const std::string& directory = *level.unlisted.front();
      level.unlisted.pop_front();
      list(level, directory);
    } else if (!std::exchange(level.sorted, true)) {
      std::ranges::sort(level.entries, [](const Entry& a, const Entry& b) {
        const bool a_descends = a.kind == Kind::kDirectory;
        if (a_descends != (b.kind == Kind::kDirectory)) return !a_descends;
        const int order = strcasecmp(a.name.c_str(), b.name.c_str());
        return order != 0 ? order < 0 : a.name < b.name;
      });
    } else if (level.taken == level.entries.size()) {
      levels_.pop_back();
    } else if (level.entries[level.taken].kind != Kind::kDirectory) {
      return file_job(level, level.taken++);
    } else if (auto job = descend(level)) {
      return job;
    }
  }
  return std::nullopt;
}

std::optional<Job> JobList::descend(Level& level) {
  const size_t first = level.taken;
  const std::string& name = level.entries[first].name;
  Level& below = levels_.emplace_back();
  do {
    const std::string path = level.entries[level.taken++].path();
    struct stat status {};
    // An output directory inside the input is not more input.
    if (output_id_ && stat(path.c_str(), &status) == 0 && FileId(status) == *output_id_) continue;
    below.unlisted.push_back(&below.directories.emplace_back(with_slash(path)));
  } while (level.output && level.taken < level.entries.size() && level.entries[level.taken].name == name);

  if (!level.output || below.directories.empty()) return std::nullopt;
  below.output = *level.output + name + "/";
  Job job{Kind::kDirectory, below.directories.front(), *level.output + name, {}};
  for (const size_t neighbour : {first - 1, level.taken}) {
    if (neighbour >= level.entries.size()) continue;
    const Entry& other = level.entries[neighbour];
    if (other.kind == Kind::kDirectory && differ_at_most_in_case(other.name, name))
      job.twin = *level.output + other.name;
  }
  return job;
}

std::string JobList::output_of(const Level& level, const Entry& entry) const {
  const auto& [rule, suffix] = plan_.naming;
  if (rule == Rule::kNoOutput) return {};
  if (plan_.output) return *plan_.output;
  if (entry.path() == "-") return "-";
  const std::string directory = level.output.value_or(*entry.directory);
  // As root, this would succeed, and fill the memory that /dev lives in.
  if (directory == "/dev/") {
    throw Error(Failure::kUsage, printable(entry.path()) + ": a device's output needs a name",
                "give it with -o");
  }
  if (rule == Rule::kAddSuffix) return directory + entry.name + suffix;
  if (!entry.name.ends_with(suffix) || entry.name == suffix) {
    throw Error(Failure::kUsage,
                printable(entry.path()) + ": its name is not NAME" + suffix + ", so the output has none",
                "name the output with -o, or use `-o -` for standard output");
  }
  const std::string path = directory + entry.name.substr(0, entry.name.size() - suffix.size());
  return path == "-" ? "./-" : path;
}

Job JobList::file_job(const Level& level, size_t index) const {
  const Entry& entry = level.entries[index];
  Job job{entry.kind, entry.path(), output_of(level, entry), {}};
  if (!level.output) return job;

  for (const size_t neighbour : {index - 1, index + 1}) {
    if (neighbour >= level.entries.size()) continue;
    const Entry& other = level.entries[neighbour];
    if (other.kind == Kind::kDirectory || !differ_at_most_in_case(other.name, entry.name)) continue;
    if (other.name != entry.name) {
      if (takes(other.name)) job.twin = output_of(level, other);
      continue;
    }
    // Both are refused: if one were done and removed, the next run would let the other replace it.
    throw Error(Failure::kUsage,
                printable(job.input) + ": " + printable(other.path()) + " has the same output, " +
                    printable(job.output),
                "give them different output directories");
  }
  return job;
}

}  // namespace gcmcrypt::cmd
