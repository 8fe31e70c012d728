// The main thread. It accepts connections for the dispatcher, and serves signals, the control socket,
// metrics and systemd. No data passes through it, and it waits for no file.
#pragma once

#include "daemon/control/reports.h"
#include "daemon/control/request_server.h"
#include "daemon/control/requests.h"
#include "daemon/process/file_watcher.h"
#include "daemon/process/listeners.h"
#include "daemon/process/signals.h"
#include "daemon/upgrade/handover.h"
#include "daemon/upgrade/note.h"
#include "daemon/upgrade/successor.h"
#include "daemon/workers/dispatcher.h"

namespace gcmcrypt::daemon {

// Serves until it has drained. A program that an upgrade started takes over from the one before it.
void run_daemon(const ConfigSource& source, Invocation invocation);

// Its members are defined by subject: daemon.cpp, reload.cpp and upgrade.cpp.
class Daemon {
 public:
  Daemon(ConfigSource source, Invocation invocation, const DaemonConfig& config,
         std::vector<ActivatedSocket> activated);

  // One of these two begins to listen, or throws.
  void start(Settings settings, const Files& files);
  void take_over(Settings settings, const Files& files, Inheritance& inheritance, const Note& note);
  // Returns once drained.
  void run();

 private:
  using Caller = RequestServer::Caller;
  using Callers = std::vector<Caller>;
  struct Loaded;

  size_t apply(Settings& settings);
  std::string summary() const;
  void announce_ready();
  void on_signal(int signal);
  void drain();
  void abort_remaining();
  void ping_watchdog();

  bool respond_to_control(std::string_view received, const Caller& caller);
  bool respond_to_http(std::string_view received, const Caller& caller);
  Report report() const;

  // Reloads and upgrades are changes. They run one at a time, so that none undoes a later revocation.
  void queue_change(std::optional<Callers>& queue, const Caller& caller = {});
  void begin_next_change();
  void finish_change(const ControlReply& reply);
  void answer_all(const Callers& callers, const ControlReply& reply);
  void reject_change(const Error& error);
  void cancel_change(const std::string& cause);

  void begin_reload();
  std::string apply_reload(Loaded loaded);

  void begin_upgrade();
  void reap_children();
  void try_listening(const std::vector<Successor::Listener>& wanted);
  void try_threads(size_t wanted);
  void quiesce();
  void give_up_upgrade();
  void hand_over();
  Note write_note();

  ConfigSource source_;
  Invocation invocation_;
  net::Loop loop_;
  Signals signals_;  // before any thread starts
  Notifier notifier_;
  Background background_{loop_};
  Dispatcher dispatcher_;
  DaemonConfig config_;
  unsigned threads_;  // as configured at the start
  Tunnels tunnels_;
  std::vector<net::Endpoint> listening_;
  RequestServer control_;
  RequestServer http_;
  Listeners listeners_;
  FileWatcher watcher_;
  net::Timer log_summaries_;
  net::Timer watchdog_;
  net::Timer drain_check_;
  net::Timer drain_deadline_;
  net::Timer change_deadline_;

  // Each is set while it is wanted, or under way, even if nobody waits for the answer.
  std::optional<Callers> next_reload_;
  std::optional<Callers> next_upgrade_;
  std::optional<Callers> current_change_;
  bool is_upgrading_ = false;  // or was, if no change is under way
  bool is_quiescing_ = false;  // and so can no longer be cancelled
  uint64_t changes_finished_ = 0;
  size_t answers_owed_ = 0;
  std::optional<Successor> successor_;

  int64_t start_time_ = time(nullptr);
  uint64_t upgrades_ = 0;
  bool last_reload_successful_ = true;
  bool draining_ = false;
  bool aborting_ = false;
};

}  // namespace gcmcrypt::daemon
