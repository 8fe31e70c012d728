#include "cmd/batch/batch.h"

#include "base/cpus.h"
#include "base/path.h"
#include "cipher/active_kernel.h"
#include "cmd/batch/attributes.h"
#include "cmd/batch/progress.h"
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
      tally_(options, plan_, output_.remove),
      commits_(budget_.descriptors_for_a_group()),
      directories_(plan_, output_, options.dry_run, commits_),
      jobs_(plan_,
            [this](Omission omission, const std::string& path) { tally_.count_omission(omission, path); }) {}

File Batch::open_input(const Job& job, bool replaces_it) {
  InputUse use = options_.dry_run ? InputUse::kLook : InputUse::kRead;
  if (output_.remove) use = InputUse::kRemove;
  if (replaces_it) use = InputUse::kReplace;
  return rules_.open_input(job, use);
}

Output::Submit Batch::submitter_for(const Job& job) {
  return [this, &job](Commit commit) {
    commits_.add(std::move(commit), [this, job](const std::optional<Error>& failure) {
      failure ? record(job, *failure) : record(job, JobResult::kDone);
    });
  };
}

Output Batch::examine_output(const Job& job, Content content, const io::FileSource* input) {
  // Finished files do not wait for a large one, which may also need the space that they free.
  if (input != nullptr && input->size().value_or(0) >= CommitGroup::kMostBytes) commits_.flush();
  directories_.look_for_stale_directory(job);
  const auto guard = [&](const std::string& path, const struct stat& status) {
    rules_.refuse_to_overwrite(job, input, path, status);
  };
  return {job, content, output_, guard, input, submitter_for(job)};
}

Output Batch::replace_input(const Job& job, Content content, const io::FileSource& input) {
  if (input.size().value_or(0) >= CommitGroup::kMostBytes) commits_.flush();
  return Output::in_place(job.input, input, content, submitter_for(job));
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
      tally_.count_failure(error);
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
  // The program that it waits for may itself be waiting for an earlier output.
  if (may_wait) commits_.flush();
  job->may_retry = !may_wait && !is_short_of_space_;
  return job;
}

void Batch::record(const Job& job, JobResult result) {
  if (result == JobResult::kDone) tally_.count_done(verb_, job.input);
  if (result == JobResult::kUpToDate) tally_.count_up_to_date(job.input);
}

void Batch::record(const Job& job, const Error& error) {
  if (!job.may_retry || !is_out_of_space(error)) return tally_.count_failure(error);
  commits_.go_singly();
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
        tally_.count_refusal(refusal);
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
    const Progress progress(options_, plan_, output_.remove, meter_);
    run_on_threads(worker_count(), work);
    const std::optional<Error> path_failure = commits_.flush();
    // What found the disk full now has it to itself.
    is_retrying_ = true;
    if (!retries_.empty()) work();
    if (path_failure) tally_.count_failure(*path_failure);
  }
  directories_.restrict_modes([&](const Error& error) { tally_.count_failure(error); });
  tally_.summarise(verb);
  return tally_.exit();
}

}  // namespace gcmcrypt::cmd
