#include "cmd/batch/batch.h"

#include "base/cpus.h"
#include "base/path.h"
#include "base/text.h"
#include "cipher/active_kernel.h"
#include "cmd/batch/attributes.h"
#include "cmd/batch/mtimes.h"
#include "cmd/batch/permissions.h"
#include "cmd/batch/progress.h"
#include "cmd/batch/staged_output.h"
#include "cmd/console.h"
#include "cmd/descriptors.h"

namespace gcmcrypt::cmd {

bool may_wait_for_others(const Job& job) {
  const auto is_special = [](const std::string& path) {
    const auto status = status_of_operand(path);
    return descriptor_named(path) || (status && !S_ISREG(status->st_mode));
  };
  return job.kind == Job::Kind::kNamed && (is_special(job.input) || is_special(job.output));
}

Batch::Batch(JobPlan plan, const BatchOptions& options, OutputOptions output, const KeySources& key_sources)
    : plan_(std::move(plan)),
      options_(options),
      output_(std::move(output)),
      budget_(options, plan_.is_many()),
      rules_(plan_, key_sources),
      summary_(options, plan_, output_.remove),
      commits_(budget_.descriptors_for_a_group()),
      directories_(plan_, output_, options.dry_run, commits_),
      jobs_(plan_,
            [this](Omission omission, const std::string& path) { summary_.count_omission(omission, path); }) {
}

File Batch::open_input(const Job& job, bool replaces_it) {
  InputUse use = options_.dry_run ? InputUse::kLook : InputUse::kRead;
  if (output_.remove) use = InputUse::kRemove;
  if (replaces_it) use = InputUse::kReplace;
  File file = rules_.open_input(job, use);
  if (options_.dry_run) return file;
  // An encrypted tree made with --preserve has read-only directories where the original had them.
  const bool is_in_mirror = job.kind == Job::Kind::kFound && plan_.naming.rule == Naming::Rule::kStripSuffix;
  if (is_in_mirror && (output_.remove || !plan_.output_directory)) unlock_directory(directory_of(job.input));
  if (output_.remove) require_removable(job.input);
  return file;
}

// Finished files are committed before a large one starts, since it may need the space that they free.
void Batch::make_room_for(const Payload& payload) {
  if (payload.input != nullptr && payload.input->size().value_or(0) >= CommitGroup::kMostBytes)
    commits_.flush();
}

Destination Batch::examine(const Job& job, const Payload& payload) {
  make_room_for(payload);
  directories_.look_for_stale_directory(job);
  return examine_destination(job, output_, [&](const std::string& path, const struct stat& status) {
    rules_.refuse_to_overwrite(job, payload.input, path, status);
  });
}

// The rules of --update. It throws if the old output is newer than the input, and must stay.
bool Batch::is_up_to_date(const Destination& destination, const Payload& payload, const Steps& steps) const {
  if (!output_.update || !destination.replaces_file() || !payload.has_input_file()) return false;
  const struct stat& old = *destination.old_entry;
  const struct stat& input = payload.input->status();
  const auto may_skip = [&] {
    return !output_.remove && !payload.differs_from_input && steps.is_complete && steps.is_complete(old);
  };
  if (output_.force) return has_mtime_of(old, input) && may_skip();

  const OutputAge age = age_of(destination.path, old, input);
  if (age == OutputAge::kOlder) return false;
  if (age == OutputAge::kSame) return may_skip();
  if (age == OutputAge::kWrittenLater) {
    if (may_skip()) return true;
    // What `cbc encrypt` wrote can be neither compared nor edited.
    if (payload.content != Content::kPlaintext && !steps.is_complete) return false;
  }
  throw Error(Failure::kSystem,
              printable(destination.path) + ": kept, since it is newer than " + payload.input->name(),
              "use -f to replace it all the same");
}

JobResult Batch::write(const Job& job, const Payload& payload, const Steps& steps) {
  const Destination destination = examine(job, payload);
  if (is_up_to_date(destination, payload, steps)) return skip(job, *payload.input);
  if (steps.check) steps.check(destination);
  if (options_.dry_run) return JobResult::kDone;
  const std::unique_ptr<Output> output = open_output(job, destination, payload, output_);
  steps.write(*output);
  if (payload.is_all_of_input_file()) return commit(job, *output);
  output->commit();
  return JobResult::kDone;
}

JobResult Batch::rewrite(const Job& job, const Payload& payload, const std::function<void(Output&)>& write) {
  if (options_.dry_run) return JobResult::kDone;
  make_room_for(payload);
  InPlaceOutput output(job.input, payload);
  write(output);
  return commit(job, output);
}

std::unique_ptr<Output> Batch::open(const Job& job, const Payload& payload) {
  const Destination destination = examine(job, payload);
  is_up_to_date(destination, payload, {});  // called only for its refusal of a newer output
  return options_.dry_run ? nullptr : open_output(job, destination, payload, output_);
}

JobResult Batch::commit(const Job& job, Output& output) {
  std::optional<Commit> commit = output.finish();
  if (!commit) return JobResult::kDone;
  commits_.add(std::move(*commit), [this, job](const std::optional<Error>& failure) {
    failure ? record(job, *failure) : record(job, JobResult::kDone);
  });
  return JobResult::kSubmitted;
}

JobResult Batch::skip(const Job& job, const io::FileSource& input) {
  meter_ += input.size().value_or(0);
  if (output_.preserve && !options_.dry_run)
    preserve_attributes(input.file(),
                        File::open(job.output, O_RDONLY | O_NONBLOCK | (output_.path ? 0 : O_NOFOLLOW)));
  // The run that wrote it may not have synced it.
  if (output_.sync && !options_.dry_run) {
    commits_.add_path(job.output);
    commits_.add_path(directory_of(job.output));
  }
  return JobResult::kUpToDate;
}

std::optional<Job> Batch::next_in_walk() {
  const std::lock_guard lock(walk_mutex_);
  for (;;) {
    std::optional<Job> job;
    try {
      job = jobs_.next();
      if (!job || job->kind != Job::Kind::kDirectory) return job;
      directories_.enter(*job);
    } catch (const Error& error) {
      if (job) jobs_.skip_directory();
      summary_.count_failure(error);
    }
  }
}

std::optional<Job> Batch::next() {
  std::optional<Job> job = next_in_walk();
  if (!job) {
    const std::lock_guard lock(retries_mutex_);
    if (!is_retrying_ || retries_.empty()) return std::nullopt;
    job = std::move(retries_.front());
    retries_.pop_front();
  }
  if (!plan_.is_many()) return job;
  const bool may_wait = may_wait_for_others(*job);
  // The program at the other end of a FIFO may be waiting for one of our earlier outputs.
  if (may_wait) commits_.flush();
  job->may_retry = !may_wait && !is_short_of_space_;
  return job;
}

void Batch::record(const Job& job, JobResult result) {
  if (result == JobResult::kDone) summary_.count_done(verb_, job.input);
  if (result == JobResult::kUpToDate) summary_.count_up_to_date(job.input);
}

void Batch::record(const Job& job, const Error& error) {
  if (!job.may_retry || !is_out_of_space(error)) return summary_.count_failure(error);
  commits_.stop_grouping();
  is_short_of_space_ = true;
  const std::lock_guard lock(retries_mutex_);
  retries_.push_back(job);
}

Exit Batch::run(const Verb& verb, const std::function<JobResult(const Job&)>& process) {
  return run_workers(verb, [&] {
    while (const auto job = next()) {
      try {
        record(*job, process(*job));
      } catch (const Refusal& refusal) {
        summary_.count_refusal(refusal);
      } catch (const std::exception&) {
        record(*job, current_error());
      }
    }
  });
}

unsigned Batch::worker_count() const {
  // A dry run keeps its list in order.
  return plan_.is_many() && !options_.dry_run ? std::min(budget_.thread_count(), budget_.most_open_jobs())
                                              : 1;
}

Exit Batch::run_workers(const Verb& verb, const std::function<void()>& work) {
  cipher::active_kernel();  // a bad choice is one error, not one for each file
  verb_ = verb;
  {
    const std::jthread progress = show_progress(options_, plan_, output_.remove, meter_);
    run_on_threads(worker_count(), work);
    const std::optional<Error> path_failure = commits_.flush();
    // Jobs that found the disk full are tried again, one at a time.
    is_retrying_ = true;
    if (!retries_.empty()) work();
    if (path_failure) summary_.count_failure(*path_failure);
  }
  for (const std::string& glob : jobs_.exclusions().unmatched())
    warn("--exclude " + printable(glob) + " matched nothing");
  summary_.print_totals(verb);
  return summary_.exit();
}

}  // namespace gcmcrypt::cmd
