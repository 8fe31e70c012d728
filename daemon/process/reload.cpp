// The queue of changes, and the reload.
#include "base/text.h"
#include "daemon/config/changes.h"
#include "daemon/process/daemon.h"

namespace gcmcrypt::daemon {
namespace {

using namespace std::chrono_literals;

// A file system that hangs, or a new program that does, must not hold up a later revocation for ever.
constexpr auto kChangeTimeout = 20s;
constexpr auto kLogPatience = 200ms;

}  // namespace

struct Daemon::Loaded {
  std::optional<Error> error;
  Settings settings;
  std::vector<std::string> peer_changes;
  FileVersions versions;
};

void Daemon::queue_change(std::optional<Callers>& queue, const Caller& caller) {
  if (!queue) queue.emplace();
  if (caller.descriptor() >= 0) queue->push_back(caller);
  begin_next_change();
}

void Daemon::begin_next_change() {
  if (current_change_ || answers_owed_ != 0 || (!next_reload_ && !next_upgrade_)) return;
  // They take turns, so that a stream of one kind cannot starve the other.
  is_upgrading_ = next_upgrade_ && (!next_reload_ || !is_upgrading_);
  current_change_ = std::exchange(is_upgrading_ ? next_upgrade_ : next_reload_, std::nullopt);
  if (draining_) return cancel_change("the daemon is draining");
  change_deadline_.fire_after(kChangeTimeout);
  try {
    notifier_.reloading();
    is_upgrading_ ? begin_upgrade() : begin_reload();
  } catch (const std::exception&) {
    reject_change(current_error());
  }
}

void Daemon::finish_change(const ControlReply& reply) {
  ++changes_finished_;
  const Callers callers = std::exchange(current_change_, std::nullopt).value_or(Callers());
  if (!draining_) announce_ready();
  answer_all(callers, reply);
}

// Whoever reads the log after the command has returned finds the outcome there. Until then the answer is
// owed, and an upgrade must wait: it would take the caller for one who has yet to be heard.
void Daemon::answer_all(const Callers& callers, const ControlReply& reply) {
  ++answers_owed_;
  background_.run([] { return flush_log(kLogPatience); },
                  [this, callers, answer = format_control_reply(reply)](std::future<size_t>) {
                    --answers_owed_;
                    for (const Caller& caller : callers) caller.answer(answer);
                    begin_next_change();
                  });
}

void Daemon::reject_change(const Error& error) {
  successor_.reset();
  if (!is_upgrading_) last_reload_successful_ = false;
  const std::string verdict = is_upgrading_ ? "upgrade refused" : "reload rejected";
  const std::string line = verdict + (draining_ ? ": " : ", nothing changed: ") + error.what();
  const std::string hint = hint_for(error);
  log(draining_ ? Level::kWarning : Level::kError, hint.empty() ? line : line + " (" + hint + ")");
  finish_change({Exit::kUsage, line + "\n" + (hint.empty() ? "" : "hint: " + hint + "\n")});
}

void Daemon::cancel_change(const std::string& cause) {
  if (current_change_ && !is_quiescing_) reject_change({Failure::kUsage, cause});
}

void Daemon::begin_reload() {
  const auto load = [source = source_, before = tunnels_] {
    Loaded loaded;
    Files files(Files::Kinds::kRegular);
    try {
      loaded.settings = load_settings(source, files);
      loaded.peer_changes = describe_peer_changes(before, loaded.settings.tunnels);
    } catch (const Error& error) {
      loaded.error = error;
    }
    loaded.versions = files.versions();
    return loaded;
  };
  background_.run(load, [this, change = changes_finished_](std::future<Loaded> loaded) {
    if (change != changes_finished_) return;  // it was cancelled
    std::string text;
    try {
      text = apply_reload(loaded.get());
    } catch (const std::exception&) {
      return reject_change(current_error());
    }
    last_reload_successful_ = true;
    finish_change({Exit::kOk, text});
  });
}

// Returns what the command prints.
std::string Daemon::apply_reload(Loaded loaded) {
  if (config_.watch) {
    // Until a reload succeeds, a change to a file of either configuration may be what mends it.
    FileVersions both = loaded.versions;
    both.insert(watcher_.versions().begin(), watcher_.versions().end());
    watcher_.watch(both);
  }
  if (loaded.error) throw Error(*loaded.error);
  Settings& settings = loaded.settings;
  if (settings.daemon.threads != threads_)
    settings.warnings.push_back(source_.name() + ": threads will change at the next upgrade or restart");
  const size_t aborted = apply(settings);
  watcher_.watch(config_.watch ? loaded.versions : FileVersions());

  std::string text;
  for (const std::string& warning : settings.warnings) text += "warning: " + warning + "\n";
  loaded.peer_changes.push_back("reloaded; aborted " + counted(aborted, "connection"));
  for (const std::string& line : loaded.peer_changes) {
    log(Level::kInfo, line);
    text += line + "\n";
  }
  return text;
}

}  // namespace gcmcrypt::daemon
