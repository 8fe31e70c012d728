// Both sides of an upgrade: the program that hands over, and the one that takes over.
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/path.h"
#include "base/text.h"
#include "daemon/process/daemon.h"

namespace gcmcrypt::daemon {
namespace {

// Traffic stands still meanwhile.
constexpr auto kLogPatience = std::chrono::milliseconds(50);

}  // namespace

void Daemon::begin_upgrade() { successor_.emplace(invocation_, kStateVersion); }

// As a container's process 1, we inherit orphans too.
void Daemon::reap_children() {
  int status = 0;
  for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
    if (!successor_ || child != successor_->child()) continue;
    try {
      // A program that lacks either exits, and by then every connection would go with it.
      const Successor::Needs needs = successor_->conclude(status);
      try_listening(needs.listeners);
      try_threads(needs.threads);
      quiesce();
    } catch (const std::exception&) {
      give_up_upgrade();
    }
  }
}

void Daemon::try_threads(size_t wanted) try {
  const WorkerPool more(wanted - std::min(wanted, dispatcher_.threads()), {});
} catch (const std::exception& error) {
  throw Error(Failure::kUsage, "cannot run " + counted(wanted, "thread") + ": " + error.what(),
              "lower `threads`, or raise the limits on descriptors and tasks");
}

void Daemon::try_listening(const std::vector<Successor::Listener>& wanted) {
  std::vector<ListenerSpec> specs;
  std::vector<net::Endpoint> taken;
  for (const auto& [endpoint, group, local_only] : wanted) {
    if (std::ranges::count(taken, endpoint) != 0) continue;
    taken.push_back(endpoint);
    specs.push_back(
        {.endpoint = {endpoint, source_.name()}, .on_accept = {}, .local_only = local_only, .group = group});
  }
  listeners_.try_out(specs);
}

void Daemon::quiesce() {
  is_quiescing_ = true;
  signals_.hold(true);
  listeners_.pause();
  dispatcher_.quiesce([this] {
    try {
      hand_over();
    } catch (const std::exception&) {
      give_up_upgrade();
    }
  });
}

// Because of the exception that is being handled.
void Daemon::give_up_upgrade() {
  if (std::exchange(is_quiescing_, false)) {
    dispatcher_.resume();
    listeners_.resume();
    signals_.hold(false);
  }
  reject_change(current_error());
}

// Returns only by throwing, which empties the state before anything is sealed again.
void Daemon::hand_over() {
  // What is queued must outlast the exec: a signal stays pending, and a caller's request is read again.
  if (next_reload_) kill(getpid(), SIGHUP);
  if (next_upgrade_ && next_upgrade_->empty()) kill(getpid(), SIGUSR2);
  log_suppressed(true);
  const Note note = write_note();
  const Handover handover(dispatcher_, listeners_, note.text(), note.descriptors());
  // For what the workers logged before they stopped, unless the log has just proved to be stuck.
  if (note.lost_log_lines == lost_log_lines()) flush_log(kLogPatience);
  successor_->execute(handover.descriptor());
}

Note Daemon::write_note() {
  Note note{.program = invocation_.program,
            .program_descriptor = successor_->program_descriptor(),
            .checked_files = successor_->checked_files_descriptor(),
            .start_time = start_time_,
            .upgrades = upgrades_ + 1,
            .lost_log_lines = flush_log(kLogPatience) + lost_log_lines(),
            .control = control_.unanswered(),
            .http = http_.unanswered()};
  for (const Caller& caller : *current_change_) {
    const int descriptor = caller.descriptor();
    if (std::erase_if(note.control, [&](const auto& request) { return request.descriptor == descriptor; }) !=
        0)
      note.callers.push_back(descriptor);
  }
  return note;
}

void Daemon::take_over(Settings settings, const Files& files, Inheritance& inheritance, const Note& note) {
  close(note.program_descriptor);
  for (const int descriptor : note.descriptors()) {
    if (descriptor != note.checked_files) fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  }
  invocation_.program = note.program;
  // An exec by descriptor names the process after the descriptor's number.
  prctl(PR_SET_NAME, name_of(note.program).c_str());
  start_time_ = note.start_time;
  upgrades_ = note.upgrades;
  count_lost_log_lines(note.lost_log_lines);

  listeners_.inherit(inheritance.state());
  apply(settings);
  const size_t aborted = restore_connections(inheritance.state(), dispatcher_);
  if (config_.watch) watcher_.watch(files.versions());

  std::string text;
  for (const std::string& warning : settings.warnings) text += "warning: " + warning + "\n";
  const std::string line = "upgraded; aborted " + counted(aborted, "connection") + "; " + summary();
  log(Level::kInfo, line);
  Callers callers;
  for (const int descriptor : note.callers) callers.push_back(control_.adopt(Descriptor(descriptor)));
  answer_all(callers, {Exit::kOk, text + line + "\n"});
  for (const auto& [descriptor, received] : note.control) control_.serve(Descriptor(descriptor), received);
  for (const auto& [descriptor, received] : note.http) http_.serve(Descriptor(descriptor), received);
}

}  // namespace gcmcrypt::daemon
