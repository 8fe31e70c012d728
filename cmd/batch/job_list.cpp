#include "cmd/batch/job_list.h"

#include <dirent.h>
#include <strings.h>
#include <unistd.h>

#include <algorithm>

#include "base/path.h"
#include "base/text.h"
#include "cmd/batch/commit/names.h"
#include "cmd/descriptors.h"
#include "format/detect.h"

namespace gcmcrypt::cmd {
namespace {

using Kind = Job::Kind;
using Rule = Naming::Rule;

// The operand_size of a directory that only holds operands.
constexpr size_t kNotWalked = SIZE_MAX;

std::string with_slash(const std::string& directory) { return join_path(directory, ""); }

bool is_directory(const std::string& path) { return type_of(path, Links::kFollow) == S_IFDIR; }

// Saying that it is an age, gpg or openssl file helps more than saying that it lacks our suffix.
void refuse_other_tools_file(const std::string& path) {
  using format::Format;
  if (type_of(path, Links::kFollow) != S_IFREG || access(path.c_str(), R_OK) != 0) return;
  const File file = File::open(path, O_RDONLY | O_NONBLOCK);
  const Format found = format::detect(file.read_past(kKiB));
  if (found == Format::kAge || found == Format::kOpenPgp || found == Format::kOpenssl)
    throw format::not_our_format(found, file.name());
}

bool is_excluded(const std::string& operand, Exclusions& exclusions) {
  return !descriptor_named(operand) && exclusions.match_operand(operand, is_directory(operand));
}

bool differ_at_most_in_case(const std::string& a, const std::string& b) {
  return strcasecmp(a.c_str(), b.c_str()) == 0;
}

// Some file systems leave the type out of their listings.
mode_t type_of_entry(const dirent& entry, const std::string& directory) {
  if (entry.d_type != DT_UNKNOWN) return DTTOIF(mode_t{entry.d_type});
  const auto status = status_of(directory + entry.d_name, Links::kKeep);
  return status ? status->st_mode & S_IFMT : 0;
}

struct CloseDirectory {
  void operator()(DIR* stream) const { closedir(stream); }
};

}  // namespace

JobList::JobList(JobPlan plan, OnOmission on_omission)
    : plan_(std::move(plan)), exclusions_(plan_.excluded), on_omission_(std::move(on_omission)) {
  Level& top = levels_.emplace_back();
  if (const auto& directory = plan_.output_directory) {
    top.output = with_slash(*directory);
    if (status_of(*directory, Links::kFollow)) {
      real_output_ = with_slash(real_path(*directory));
      output_id_.emplace(File::open(*directory, O_PATH | O_DIRECTORY).status());
    }
  }
  // A file that is named twice is done once, or else its second job would find the first one's output.
  const bool drops_repeats = plan_.naming.rule != Rule::kNoOutput && !top.output;
  const std::vector<std::string> operands = std::exchange(plan_.operands, {});
  std::set<std::string_view> seen;
  for (const std::string& operand : operands) {
    if (!drops_repeats || seen.insert(operand).second) add_operand(top, operand);
  }
  // A walk passes over the output directory, unless it starts within it.
  top.output_is_walked = real_roots_.contains(real_output_);
  // Without a shared output directory, nothing can collide, and the user's order stands.
  top.sorted = !top.output;
}

void JobList::add_operand(Level& level, const std::string& operand) {
  if (const auto omission = omission_of_operand(operand)) return on_omission_(*omission, operand);
  const bool is_root = plan_.recursive && operand != "-" && is_directory(operand);
  if (is_root) real_roots_.insert(with_slash(real_path(operand)));
  if (is_root && level.output) {
    const std::string path = with_slash(operand);
    level.unlisted.push_back(&level.directories.emplace_back(Directory{path, path.size()}));
    return;
  }
  const std::string name = name_of(operand);
  const std::string directory = operand.substr(0, operand.size() - name.size());
  if (level.directories.empty() || level.directories.back().path != directory)
    level.directories.push_back({directory, kNotWalked});
  level.entries.push_back({&level.directories.back(), name, is_root ? Kind::kDirectory : Kind::kNamed});
}

bool JobList::takes(std::string_view name) const {
  const bool has_suffix = name.ends_with(plan_.naming.suffix);
  return plan_.naming.rule == Rule::kAddSuffix ? !has_suffix || plan_.output_directory : has_suffix;
}

bool JobList::is_under_a_root(const std::string& directory) const {
  if (real_roots_.empty()) return false;
  const std::string real = with_slash(real_path(directory));
  for (size_t slash = 0; slash != std::string::npos; slash = real.find('/', slash + 1)) {
    if (real_roots_.contains(real.substr(0, slash + 1))) return true;
  }
  return false;
}

std::optional<Omission> JobList::omission_of(const Directory& directory, const std::string& name,
                                             mode_t type) {
  const std::string_view path = directory.path;
  const size_t split = directory.operand_size;
  if (exclusions_.match(path.substr(0, split), path.substr(split), name, type == S_IFDIR))
    return Omission::kExcluded;
  if (type == S_IFDIR) return std::nullopt;
  if (is_temporary_name(name)) return Omission::kTemporary;
  if (type != S_IFREG) return Omission::kLinkOrSpecial;
  return takes(name) ? std::nullopt : std::optional(Omission::kSuffix);
}

std::optional<Omission> JobList::omission_of_operand(const std::string& operand) {
  if (!plan_.excluded.empty() && is_excluded(operand, exclusions_)) return Omission::kExcluded;
  // `find | xargs` lists temporary files too. With -o, the user means to look into one that was left behind.
  const bool is_temporary =
      plan_.naming.rule != Rule::kNoOutput && !plan_.output && is_temporary_name(name_of(operand));
  return is_temporary ? std::optional(Omission::kTemporary) : std::nullopt;
}

void JobList::list(Level& level, const Directory& directory) {
  const std::unique_ptr<DIR, CloseDirectory> stream(opendir(directory.path.c_str()));
  if (!stream) throw file_error(directory.path, "cannot list");
  for (;;) {
    errno = 0;
    const dirent* found = readdir(stream.get());
    if (found == nullptr) break;
    std::string name = found->d_name;
    if (name == "." || name == "..") continue;
    const mode_t type = type_of_entry(*found, directory.path);
    if (const auto omission = omission_of(directory, name, type)) {
      on_omission_(*omission, directory.path + name);
    } else {
      level.entries.push_back(
          {&directory, std::move(name), type == S_IFDIR ? Kind::kDirectory : Kind::kFound});
    }
  }
  if (errno != 0) throw file_error(directory.path, "cannot list");
}

std::optional<Job> JobList::next() {
  while (!levels_.empty()) {
    Level& level = levels_.back();
    if (!level.unlisted.empty()) {
      const Directory& directory = *level.unlisted.front();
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
    const Entry& entry = level.entries[level.taken++];
    const std::string path = with_slash(entry.path());
    const auto status = output_id_ ? try_status_of(path, Links::kFollow) : std::nullopt;
    // The output directory may lie inside the input tree, and is then left out.
    if (status && FileId(*status) == output_id_) {
      on_omission_(Omission::kOutputDirectory, entry.path());
      continue;
    }
    const size_t operand_size = std::min(entry.directory->operand_size, path.size());
    below.unlisted.push_back(&below.directories.emplace_back(Directory{path, operand_size}));
  } while (level.output && level.taken < level.entries.size() && level.entries[level.taken].name == name);

  if (below.directories.empty()) return std::nullopt;
  Job job{Kind::kDirectory, below.directories.front().path};
  if (!level.output || !plan_.output_directory) return job;
  job.output = *level.output + name;
  below.output = job.output + "/";
  below.output_is_walked =
      level.output_is_walked ||
      real_roots_.contains(real_output_ + below.output->substr(with_slash(*plan_.output_directory).size()));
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
  if (!level.output && descriptor_named(entry.path())) return "-";
  const std::string directory = level.output.value_or(entry.directory->path);
  // As root, writing /dev/sda.gcm would succeed, and fill the memory that holds /dev.
  if (directory == "/dev/") {
    throw Error(Failure::kUsage, printable(entry.path()) + ": a device's output needs a name",
                "give it with -o");
  }
  if (rule == Rule::kAddSuffix) return directory + entry.name + suffix;
  if (!entry.name.ends_with(suffix) || entry.name == suffix) {
    if (suffix == ".gcm") refuse_other_tools_file(entry.path());
    throw Error(Failure::kUsage,
                printable(entry.path()) + ": its name is not NAME" + suffix + ", so the output has none",
                "name the output with -o, or use `-o -` for standard output");
  }
  const std::string path = directory + entry.name.substr(0, entry.name.size() - suffix.size());
  return path == "-" ? "./-" : path;
}

Job JobList::file_job(const Level& level, size_t index) const {
  const Entry& entry = level.entries[index];
  Job job{entry.kind, entry.path(), output_of(level, entry)};
  job.output_is_walked =
      takes(name_of(job.output)) &&
      (level.output ? level.output_is_walked
                    : entry.kind == Kind::kFound || is_under_a_root(directory_of(job.output)));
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

bool excludes_every_operand(const JobPlan& plan) {
  Exclusions exclusions(plan.excluded);
  return !plan.excluded.empty() && std::ranges::all_of(plan.operands, [&](const std::string& operand) {
    return is_excluded(operand, exclusions);
  });
}

std::vector<std::string> empty_trees(const JobPlan& plan) {
  Exclusions exclusions(plan.excluded);
  std::vector<std::string> empty;
  for (const std::string& operand : plan.operands) {
    if (!plan.recursive || !is_directory(operand) || is_excluded(operand, exclusions)) continue;
    try {
      JobList jobs({{operand}, plan.naming, true, plan.excluded, {}, {}},
                   [](Omission, const std::string&) {});
      std::optional<Job> job = jobs.next();
      while (job && job->kind == Kind::kDirectory) job = jobs.next();
      if (!job) empty.push_back(operand);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the real walk reports it
    }
  }
  return empty;
}

std::optional<std::string> misspelt_exclusion(const JobPlan& plan) {
  JobList jobs(plan, [](Omission, const std::string&) {});
  for (bool has_more = true; has_more && jobs.exclusions().unmatched_name();) {
    try {
      has_more = jobs.next().has_value();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the real walk reports it
    }
  }
  return jobs.exclusions().unmatched_name();
}

}  // namespace gcmcrypt::cmd
