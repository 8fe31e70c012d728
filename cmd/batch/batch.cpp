#include "cmd/batch/batch.h"

#include <unistd.h>

#include "base/cpus.h"
#include "base/path.h"
#include "base/text.h"
#include "cipher/active_kernel.h"
#include "cmd/batch/progress.h"
#include "cmd/console.h"
#include "cmd/numbers.h"

namespace gcmcrypt::cmd {
namespace {

// More would only wait for the page cache, and each has buffers of its own.
constexpr unsigned kMostThreadsUnasked = 16;
constexpr uint64_t kMostThreads = 1024;
constexpr uint64_t kLargeFile = 2 * kMiB;

// Makes its parents too. With `durable`, its name is on disk before anything relies on it.
void make_directory(const std::string& path, mode_t mode, bool durable) {
  const auto make = [&] {
    return uninterrupted([&] { return mkdir(path.c_str(), mode); }) == 0 || errno == EEXIST;
  };
  if (!make()) {
    const std::string parent = directory_of(path.substr(0, path.find_last_not_of('/') + 1));
    if (errno == ENOENT && parent != path && !path.empty()) make_directory(parent, 0777, durable);
    if (!make()) throw file_error(path, "cannot make the directory");
  }
  if (durable) sync_directory(join_path(path, ".."));
}

std::optional<struct stat> try_status_of_input(const std::string& path) {
  struct stat status {};
  const int result = path == "-" ? fstat(STDIN_FILENO, &status) : stat(path.c_str(), &status);
  return result == 0 ? std::optional(status) : std::nullopt;
}

// An output directory is as private as the one that it mirrors.
mode_t mode_to_mirror(const std::string& input) {
  const auto status = try_status_of_input(input);
  return status && S_ISDIR(status->st_mode) ? (status->st_mode & 0777) | 0700 : 0777;
}

}  // namespace

BatchOptions::BatchOptions(CommandLine& owner) : command(owner) {
  command.group("Other");
  command.flag("--recursive", recursive, "take the files under each directory given");
  command.option("-j,--threads", "N", threads, "use N threads (one for each CPU, up to 16)");
  command.flag("--progress", progress, "show progress at once, and even in a pipe or log");
  command.flag("-q,--quiet", quiet, "print nothing on standard error but errors");
}

JobPlan BatchOptions::plan(Words operands, Naming naming, const OutputOptions& output) const {
  if (quiet) be_quiet();
  const auto refuse_if = [&](bool wrong, const char* message) {
    if (wrong) throw command.usage_error(message);
  };
  refuse_if(recursive && operands.empty(), "--recursive needs a directory");
  if (operands.empty()) operands = {"-"};
  const auto from_stdin = std::ranges::count(operands, "-");
  refuse_if(from_stdin > 1, "standard input can be read only once");
  refuse_if(output.path == "" || output.directory == "", "the output's name is empty");
  refuse_if(output.path && output.directory, "give either -o or --output-dir");
  refuse_if(output.path && (recursive || operands.size() > 1),
            "one output cannot hold many files: use --output-dir");
  refuse_if(output.directory && from_stdin != 0, "--output-dir needs named files: for a stream, use -o");
  refuse_if(output.remove && from_stdin != 0, "--remove needs named files");
  return {std::move(operands), std::move(naming), recursive, output.path, output.directory};
}

Batch::Batch(JobPlan plan, const BatchOptions& options, OutputOptions output, const KeySources& key_sources)
    : plan_(std::move(plan)),
      options_(options),
      output_(std::move(output)),
      key_sources_(key_sources),
      is_many_(plan_.recursive || plan_.operands.size() > 1),
      requested_threads_(
          static_cast<unsigned>(parse_count(options.threads.value_or("0"), "-j", 0, kMostThreads))),
      jobs_(with_output_directory()) {
  if (plan_.naming.rule == Naming::Rule::kNoOutput) return;
  for (const std::string& operand : plan_.operands) {
    if (const auto status = try_status_of_input(operand)) named_inputs_.emplace(*status);
  }
}

const JobPlan& Batch::with_output_directory() const {
  if (const auto& path = plan_.output_directory) {
    make_directory(*path, mode_to_mirror(plan_.operands.front()), output_.sync || output_.remove);
  }
  return plan_;
}

unsigned Batch::thread_count() const {
  if (requested_threads_ != 0) return std::min(requested_threads_, most_threads_);
  // Asked only when it matters: reading the cgroup would slow the start for one small file.
  static const unsigned cpus = std::min(available_cpus(), kMostThreadsUnasked);
  return std::min(cpus, most_threads_);
}

Batch::Threads Batch::threads_for(const io::Source& input) {
  if (input.size().value_or(0) < kLargeFile) return {};
  std::unique_lock turn(large_file_mutex_, std::try_to_lock);
  return {turn ? thread_count() : 1, std::move(turn)};
}

File Batch::open_input(const Job& job, bool replaces_it) const {
  const bool consumes_it = replaces_it || output_.remove;
  const bool found = job.kind == Job::Kind::kFound;
  if (output_.remove && !found) {
    if (const auto entry = status_of(job.input, Links::kKeep); entry && S_ISLNK(entry->st_mode)) {
      throw Error(Failure::kUsage,
                  printable(job.input) + ": --remove would delete this link and leave its data",
                  "name the file that it leads to");
    }
  }
  // What a walk found may have become a link or a FIFO since.
  const int flags = O_RDONLY | (found ? O_NOFOLLOW : 0) | (found || consumes_it ? O_NONBLOCK : 0);
  File file =
      job.input == "-" ? File::duplicate(STDIN_FILENO, "standard input") : File::open(job.input, flags);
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

Output Batch::examine_output(const Job& job, Content content, const io::FileSource* input) const {
  const auto guard = [&](const std::string& path, const struct stat& status) {
    const FileId id(status);
    const bool is_input = (input != nullptr && id == FileId(input->status())) || named_inputs_.contains(id);
    if (!is_input && !key_sources_.contains(status) && !jobs_.is_in_walk(path)) return;
    const char* role = key_sources_.contains(status) ? "a key or passphrase file" : "an input";
    throw Error(Failure::kUsage,
                printable(path) + ": the output is also " + role + " of this run, and is never replaced",
                "choose another output");
  };
  return {job, content, output_, guard};
}

void Batch::enter_directory(const Job& job) try {
  make_directory(job.output, mode_to_mirror(job.input), output_.sync || output_.remove);
  // A link could lead to another directory's outputs, or out of the tree.
  const auto status = status_of(job.output, Links::kKeep);
  if (!status || !S_ISDIR(status->st_mode)) {
    throw Error(Failure::kSystem,
                printable(job.output) + ": a link or a file stands where a directory is needed",
                "move it away");
  }
  job.refuse_if_twin_is(*status);
} catch (const Error&) {
  jobs_.skip_directory();
  throw;
}

std::optional<Job> Batch::next() {
  const std::lock_guard lock(jobs_mutex_);
  for (;;) {
    try {
      std::optional<Job> job = jobs_.next();
      if (!job || job->kind != Job::Kind::kDirectory) return job;
      enter_directory(*job);
    } catch (const Error& error) {
      record(error);
    }
  }
}

Outcome Batch::skip(const io::Source& input) {
  meter_ += input.size().value_or(0);
  return Outcome::kUpToDate;
}

void Batch::record(Outcome outcome) {
  const std::lock_guard lock(tally_mutex_);
  ++(outcome == Outcome::kDone ? done_ : up_to_date_);
}

void Batch::record(const Error& error) {
  report(error);
  const std::lock_guard lock(tally_mutex_);
  ++failed_;
  exit_ = std::max(exit_, exit_code(error));
}

Exit Batch::run(const std::string& verb, const std::function<Outcome(const Job&)>& process) {
  return run_workers(verb, [&] {
    while (const auto job = next()) {
      try {
        record(process(*job));
      } catch (const std::exception&) {
        record(current_error());
      }
    }
  });
}

Exit Batch::run_workers(const std::string& verb, const std::function<void()>& work) {
  cipher::active_kernel();  // a bad choice is one error, not one for each file
  {
    // A bar would scribble over data that is being typed or shown.
    const bool reads_stdin = plan_.operands.front() == "-";
    const bool writes_stdout =
        plan_.output ? plan_.output == "-" || plan_.output == "/dev/stdout" : reads_stdin;
    const bool data_on_terminal =
        (reads_stdin && isatty(STDIN_FILENO) != 0) || (writes_stdout && isatty(STDOUT_FILENO) != 0);
    std::optional<Progress> progress;
    if (options_.progress || !(options_.quiet || data_on_terminal)) {
      progress.emplace(options_.progress, meter_,
                       [this](const std::stop_token& stop) { return measure_inputs(stop); });
    }
    run_on_threads(is_many_ ? thread_count() : 1, work);
  }
  if (is_many_ && !verb.empty()) summarise(verb);
  return exit_;
}

std::optional<uint64_t> Batch::measure_inputs(const std::stop_token& stop) const try {
  // What has been removed can no longer be found.
  uint64_t total = output_.remove && is_many_ ? meter_.load() : 0;
  JobList jobs(plan_);
  while (const auto job = jobs.next()) {
    if (is_many_ && stop.stop_requested()) return std::nullopt;
    const auto status = try_status_of_input(job->input);
    if (!status || S_ISDIR(status->st_mode)) continue;
    if (!S_ISREG(status->st_mode)) return std::nullopt;
    total += static_cast<uint64_t>(status->st_size);
  }
  return total;
} catch (const std::exception&) {
  return std::nullopt;
}

void Batch::summarise(const std::string& verb) const {
  std::string summary = counted(done_, "file") + " " + verb;
  if (up_to_date_ != 0) summary += ", " + std::to_string(up_to_date_) + " up to date";
  summary += ", " + std::to_string(failed_) + " failed";
  if (const uint64_t count = jobs_.links_and_special_files(); count != 0) {
    summary += "; skipped " + std::to_string(count) +
               (count == 1 ? " link or special file" : " links or special files");
  }
  inform(summary);
}

}  // namespace gcmcrypt::cmd
