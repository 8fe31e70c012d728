#include "daemon/upgrade/upgrader.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "daemon/upgrade/handover.h"

namespace gcmcrypt::daemon {
namespace {

// Traffic stands still meanwhile.
constexpr auto kLastLogPatience = std::chrono::milliseconds(50);

}  // namespace

// While it lives, signals stay pending, newcomers wait in the backlog, and no spare is kept.
class Upgrader::Pause {
 public:
  Pause(Parts parts, net::Task on_quiet) : parts_(parts) {
    parts_.dispatcher.quiesce(std::move(on_quiet));
    parts_.signals.hold(true);
    parts_.listeners.set_paused(true);
  }
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;
  ~Pause() {
    parts_.dispatcher.resume();
    parts_.listeners.set_paused(false);
    parts_.signals.hold(false);
  }

 private:
  Parts parts_;
};

Upgrader::Upgrader(ChangeQueue& changes, Parts parts, Invocation invocation, std::string config_name)
    : changes_(changes),
      parts_(parts),
      invocation_(std::move(invocation)),
      config_name_(std::move(config_name)) {}

Upgrader::~Upgrader() = default;

void Upgrader::begin() { program_.emplace(invocation_, kStateVersion); }

std::string Upgrader::abandon() {
  pause_.reset();
  program_.reset();
  return "upgrade refused";
}

void Upgrader::reap_children() {
  const auto or_reject = [this](const auto& step) {
    try {
      step();
    } catch (const std::exception&) {
      changes_.reject(current_error());
    }
  };
  int status = 0;
  for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
    if (!program_ || child != program_->child()) continue;
    or_reject([&] {
      try_out(program_->conclude(status));
      pause_ = std::make_unique<Pause>(parts_, [=, this] { or_reject([this] { hand_over(); }); });
    });
  }
}

// A program that lacks a listener or a thread exits, and by then every connection would go with it.
void Upgrader::try_out(const NewProgram::Needs& needs) {
  std::vector<ListenerSpec> specs;
  specs.reserve(needs.listeners.size());
  for (const auto& [address, listener] : needs.listeners) {
    specs.push_back({.endpoint = {net::parse_any_endpoint(address), config_name_},
                     .on_accept = {},
                     .local_only = listener.local_only,
                     .group = listener.group});
  }
  parts_.listeners.try_out(std::move(specs));
  try {
    const WorkerPool more(needs.threads - std::min(needs.threads, parts_.dispatcher.threads()), {});
  } catch (const std::exception& error) {
    throw Error(Failure::kUsage, "cannot run " + counted(needs.threads, "thread") + ": " + error.what(),
                "lower `threads`, or raise the limits on descriptors and tasks");
  }
}

// The workers stand still for as long as the handover lives.
void Upgrader::hand_over() {
  changes_.signal_again();
  log_suppressed(true);
  const Note note = write_note();
  const Handover handover(parts_.dispatcher, parts_.listeners, note.text(), note.descriptors());
  // For what the workers logged before they stopped, unless the log has just proved to be stuck.
  if (note.lost_log_lines == lost_log_lines()) flush_log(kLastLogPatience);
  program_->execute(handover.descriptor());
}

Note Upgrader::write_note() const {
  Note note{.program = invocation_.program,
            .program_descriptor = program_->program_descriptor(),
            .checked_files = program_->checked_files_descriptor(),
            .start_time = start_time_,
            .upgrades = upgrades_ + 1,
            .lost_log_lines = flush_log(kLastLogPatience) + lost_log_lines(),
            .control = parts_.control.unanswered(),
            .http = parts_.http.unanswered()};
  for (const ChangeQueue::Caller& caller : changes_.callers()) {
    const auto is_callers = [&](const auto& request) { return request.descriptor == caller.descriptor(); };
    if (std::erase_if(note.control, is_callers) != 0) note.callers.push_back(caller.descriptor());
  }
  return note;
}

void Upgrader::take_over(const Note& note) {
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
}

void Upgrader::answer_callers(const Note& note, const std::string& text) {
  ChangeQueue::Callers callers;
  for (const int descriptor : note.callers) callers.push_back(parts_.control.adopt(Descriptor(descriptor)));
  changes_.answer(callers, {Exit::kOk, text});
  for (const auto& [descriptor, received] : note.control)
    parts_.control.serve(Descriptor(descriptor), received);
  for (const auto& [descriptor, received] : note.http) parts_.http.serve(Descriptor(descriptor), received);
}

}  // namespace gcmcrypt::daemon
