#include "daemon/process/daemon.h"

#include <csignal>

#include "base/text.h"
#include "cipher/active_kernel.h"
#include "daemon/config/changes.h"

namespace gcmcrypt::daemon {

using namespace std::chrono_literals;

namespace {

void run_from(Descriptor state, const ConfigSource& source, Invocation invocation) {
  std::vector<ActivatedSocket> activated = take_activated_sockets();
  std::optional<Inheritance> inheritance;
  Note note;
  Files files(Files::Kinds::kAny);
  if (state) {
    note = Note::parse(inheritance.emplace(std::move(state)).note());
    files = take_checked_files(Descriptor(note.checked_files));
  }
  const DaemonConfig config = load_config(source, files).daemon;
  configure_log(config.log_level, config.log_format);
  Settings settings = load_settings(source, files);

  Daemon daemon(source, std::move(invocation), config, std::move(activated));
  if (inheritance) {
    daemon.take_over(std::move(settings), files, *inheritance, note);
  } else {
    daemon.start(std::move(settings), files);
  }
  // Both hold keys, which must go when a reload or a connection's end retires them.
  files = Files(Files::Kinds::kAny);
  inheritance.reset();
  daemon.run();
}

}  // namespace

void run_daemon(const ConfigSource& source, Invocation invocation) {
  defer_reload_signals();
  Descriptor state = take_state_descriptor();
  if (!state) return run_from({}, source, std::move(invocation));
  try {
    run_from(std::move(state), source, std::move(invocation));
  } catch (const Error& error) {
    // Whatever the cause, a restart may help, and systemd makes none after a usage error.
    throw error.restated(Failure::kSystem, std::string("cannot take over: ") + error.what());
  }
}

Daemon::Daemon(ConfigSource source, Invocation invocation, const DaemonConfig& config,
               std::vector<ActivatedSocket> activated)
    : source_(std::move(source)),
      invocation_(std::move(invocation)),
      signals_(loop_, [this](int signal) { on_signal(signal); }),
      dispatcher_(loop_, config.worker_count()),
      threads_(config.threads),
      control_(loop_, std::bind_front(&Daemon::respond_to_control, this)),
      http_(loop_, std::bind_front(&Daemon::respond_to_http, this)),
      listeners_(loop_, std::move(activated), [this] { dispatcher_.free_descriptor(); }),
      watcher_(loop_, background_, [this] { queue_change(next_reload_); }),
      log_summaries_(loop_, [] { log_suppressed(); }),
      watchdog_(loop_, [this] { ping_watchdog(); }),
      drain_check_(loop_,
                   [this] {
                     if (dispatcher_.connections() == 0 && answers_owed_ == 0) loop_.stop();
                   }),
      drain_deadline_(loop_, [this] { abort_remaining(); }),
      change_deadline_(loop_, [this] { cancel_change("it took more than 20 seconds"); }) {
  loop_.on_exception(
      [](const std::exception& error) { log_limited(Level::kError, "main thread", error.what()); });
}

void Daemon::start(Settings settings, const Files& files) {
  apply(settings);
  if (config_.watch) watcher_.watch(files.versions());
  log(Level::kInfo, "ready: " + summary());
}

void Daemon::run() {
  log_summaries_.fire_every(1s);
  if (const auto timeout = watchdog_timeout()) {
    watchdog_.fire_every(std::max(*timeout / 4, net::Duration(1)));
    // Each upgrade starts the timer anew, so a run of them would never let it fire.
    if (upgrades_ != 0) ping_watchdog();
  }
  announce_ready();
  loop_.run();
  log_suppressed(true);
  log(Level::kInfo, "stopped");
}

// Returns how many connections it aborted. If it cannot listen, it throws and nothing has changed.
size_t Daemon::apply(Settings& settings) {
  Tunnels tunnels = dispatcher_.prepare(settings);
  std::vector<ListenerSpec> specs = dispatcher_.listeners_for(tunnels);
  const auto served_by = [](RequestServer& server) {
    return [&server](Descriptor socket, const net::Address&) { server.serve(std::move(socket)); };
  };
  if (settings.daemon.metrics) specs.insert(specs.begin(), {*settings.daemon.metrics, served_by(http_)});
  if (settings.daemon.control) specs.insert(specs.begin(), {*settings.daemon.control, served_by(control_)});
  listeners_.replace(specs);

  config_ = settings.daemon;
  tunnels_ = std::move(tunnels);
  configure_log(config_.log_level, config_.log_format);
  const size_t aborted = dispatcher_.apply(tunnels_, config_);
  listening_.clear();
  for (const ListenerSpec& spec : specs) listening_.push_back(spec.endpoint.value);
  for (const std::string& name : listeners_.unused_activated())
    settings.warnings.push_back("nothing listens on systemd:" + printable(name));
  for (const std::string& warning : settings.warnings) log(Level::kWarning, warning);
  for (const auto& tunnel : tunnels_) {
    for (const std::string& line : describe_tunnel(*tunnel))
      log(Level::kInfo, line, {{"tunnel", tunnel->config.name}});
  }
  return aborted;
}

std::string Daemon::summary() const {
  return "serving " + counted(tunnels_.size(), "tunnel") + " on " + counted(dispatcher_.threads(), "thread") +
         ", kernel " + std::string(cipher::active_kernel().name) + ", version " GCMCRYPT_VERSION;
}

void Daemon::announce_ready() {
  notifier_.ready("serving " + counted(tunnels_.size(), "tunnel") +
                  (last_reload_successful_ ? "" : "; the last reload was rejected"));
}

void Daemon::on_signal(int signal) {
  if (signal == SIGHUP) return queue_change(next_reload_);
  if (signal == SIGUSR2) return queue_change(next_upgrade_);
  if (signal == SIGCHLD) return reap_children();
  if (aborting_) return loop_.stop();
  draining_ ? abort_remaining() : drain();
}

void Daemon::drain() {
  draining_ = true;
  drain_deadline_.fire_after(config_.drain_timeout);
  drain_check_.fire_every(10ms);
  notifier_.stopping(config_.drain_timeout + 2 * tunnel::kAbortGrace);
  watcher_.watch({});
  std::vector<net::Endpoint> endpoints = listening_;
  for (const auto& own : {config_.control, config_.metrics}) {
    if (own) std::erase(endpoints, own->value);
  }
  listeners_.close(endpoints);
  dispatcher_.drain();
  log(Level::kInfo, "draining " + counted(dispatcher_.connections(), "connection"));
  cancel_change("the daemon is draining");
}

void Daemon::abort_remaining() {
  if (std::exchange(aborting_, true)) return;
  const size_t aborted = dispatcher_.abort_all();
  if (aborted != 0) log(Level::kWarning, "stopped draining; aborted " + counted(aborted, "connection"));
}

// The watchdog hears from us only when every loop has answered, so one that hangs gets the daemon restarted.
void Daemon::ping_watchdog() {
  dispatcher_.ping_workers([this] { notifier_.ping_watchdog(); });
}

bool Daemon::respond_to_control(std::string_view received, const Caller& caller) {
  const auto request = parse_control_request(received);
  if (!request) return false;
  if (request->verb == Verb::kReload || request->verb == Verb::kUpgrade) {
    queue_change(request->verb == Verb::kReload ? next_reload_ : next_upgrade_, caller);
  } else if (request->verb == Verb::kStatus) {
    Report status = report();
    status.connections = dispatcher_.list_connections();
    status.lists_connections = request->connections;
    // It may list a million peers.
    background_.run(
        [status = std::move(status), json = request->json] {
          return format_control_reply(
              {Exit::kOk, json ? format_status_json(status) : format_status_table(status)});
        },
        [caller](std::future<std::string> answer) { caller.answer(answer.get()); });
  } else {
    caller.answer(format_control_reply({Exit::kUsage, std::string(kUnknownRequestReply)}));
  }
  return true;
}

bool Daemon::respond_to_http(std::string_view received, const Caller& caller) {
  const auto request = parse_http_request(received);
  if (!request) return false;
  if (request->status != HttpStatus::kOk) {
    caller.answer(format_http_response(*request, request->status));
  } else if (request->path == "/metrics") {
    caller.answer(format_http_response(*request, HttpStatus::kOk, format_metrics(report())));
  } else if (request->path != "/ready") {
    caller.answer(format_http_response(*request, HttpStatus::kNotFound));
  } else {
    caller.answer(draining_ ? format_http_response(*request, HttpStatus::kUnavailable, "draining\n")
                            : format_http_response(*request, HttpStatus::kOk, "ready\n"));
  }
  return true;
}

Report Daemon::report() const {
  return {.tunnels = tunnels_,
          .draining = draining_,
          .last_reload_successful = last_reload_successful_,
          .metrics_by_peer = config_.metrics_by_peer,
          .start_time = start_time_,
          .upgrades = upgrades_,
          .connections_by_thread = dispatcher_.connections_by_thread()};
}

}  // namespace gcmcrypt::daemon
