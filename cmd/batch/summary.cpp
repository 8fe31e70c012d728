#include "cmd/batch/summary.h"

#include <utility>

#include "base/text.h"
#include "cmd/console.h"

namespace gcmcrypt::cmd {

void Summary::list(const std::string& action, const std::string& path) const {
  if (options_.dry_run) {
    print(action + "\t" + printable(path) + "\n");
  } else if (options_.verbose) {
    write_message(action + "\t" + printable(path));
  }
}

void Summary::count_done(const Verb& verb, const std::string& path) {
  const std::lock_guard lock(mutex_);
  list(verb.action, path);
  if (removes_) list("remove", path);
  ++done_;
}

void Summary::count_up_to_date(const std::string& path) {
  const std::lock_guard lock(mutex_);
  list("up-to-date", path);
  ++up_to_date_;
}

void Summary::count_omission(Omission omission, const std::string& path) {
  const std::lock_guard lock(mutex_);
  list(omission == Omission::kExcluded ? "exclude" : "skip", path);
  // The run's own output directory does not count as skipped.
  if (omission != Omission::kOutputDirectory) ++omitted_[omission];
}

void Summary::count_failure(const Error& error) {
  const std::lock_guard lock(mutex_);
  count_error(error, std::exchange(last_error_, error.what()) != error.what());
}

void Summary::count_refusal(const Refusal& refusal) {
  const std::lock_guard lock(mutex_);
  count_error(refusal, refusal_causes_.emplace(refusal.cause()).second);
}

void Summary::count_error(const Error& error, bool is_news) {
  if (is_news) report(error);
  unreported_ += is_news ? 0 : 1;
  ++failed_;
  exit_ = std::max(exit_, exit_code(error));
}

std::string Summary::describe(Omission omission, uint64_t count) const {
  if (omission == Omission::kLinkOrSpecial)
    return std::to_string(count) + (count == 1 ? " link or special file" : " links or special files");
  if (omission == Omission::kTemporary) return counted(count, "temporary file");
  if (omission == Omission::kExcluded) return std::to_string(count) + " excluded";
  const bool adds_suffix = plan_.naming.rule == Naming::Rule::kAddSuffix;
  return counted(count, "file") + (adds_suffix ? " already named *" : " not named *") + plan_.naming.suffix;
}

void Summary::print_totals(const Verb& verb) const {
  if (done_ + up_to_date_ + failed_ == 0) warn("found no file to " + verb.action);
  if (unreported_ != 0) inform(counted(unreported_, "more file") + " failed for the same cause");
  if (!plan_.is_many()) return;
  std::string summary = counted(done_, "file") + (options_.dry_run ? " would be " : " ") + verb.done;
  if (up_to_date_ != 0) summary += ", " + std::to_string(up_to_date_) + " up to date";
  summary += ", " + std::to_string(failed_) + (options_.dry_run ? " would fail" : " failed");
  if (!omitted_.empty()) {
    summary += "; skipped " +
               joined(omitted_, ", ", [&](const auto& entry) { return describe(entry.first, entry.second); });
  }
  inform(summary);
}

}  // namespace gcmcrypt::cmd
