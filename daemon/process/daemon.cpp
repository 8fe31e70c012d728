#include "daemon/process/daemon.h"

#include "base/text.h"
#include "cipher/active_kernel.h"
#include "daemon/config/changes.h"
#include "daemon/control/reports.h"
#include "daemon/process/reloader.h"
#include "daemon/upgrade/handover.h"
#include "daemon/upgrade/upgrader.h"

namespace gcmcrypt::daemon {
namespace {

using namespace std::chrono_literals;
using Caller = RequestServer::Caller;

class Daemon {
 public:
  Daemon(const ConfigSource& source, Invocation invocation, const DaemonConfig& config,
         std::vector<ActivatedSocket> activated)
      : source_(source),
        threads_(config.threads),
        dispatcher_(loop_, config.worker_count()),
        listeners_(loop_, std::move(activated), [this] { dispatcher_.free_descriptor(); }),
        upgrader_(changes_, {signals_, listeners_, dispatcher_, control_, http_}, std::move(invocation),
                  source.name()) {
    loop_.on_exception(
        [](const std::exception& error) { log_limited(Level::kError, "main thread", error.what()); });
  }

  // One of these two begins to listen, or throws.
  void start(Settings settings) {
    apply(settings);
    log(Level::kInfo, "ready: " + summary());
  }

  void take_over(Settings settings, SavedState& state, const Note& note) {
    upgrader_.take_over(note);
    listeners_.inherit(state);
    apply(settings);
    const size_t aborted = restore_connections(state, dispatcher_);
    const std::string line = "upgraded; aborted " + counted(aborted, "connection") + "; " + summary();
    log(Level::kInfo, line);
    upgrader_.answer_callers(note, text_of_warnings(settings) + line + "\n");
  }

  // Returns once drained.
  void run(FileVersions loaded) {
    if (config_.watch) reloader_.watch(std::move(loaded));
    each_second_.fire_every(1s);
    if (const auto timeout = watchdog_timeout()) {
      watchdog_.fire_every(std::max(*timeout / 4, net::Duration(1)));
      // Each upgrade starts the timer anew, so a run of them would never let it fire.
      if (upgrader_.upgrades() != 0) ping_watchdog();
    }
    announce(false);
    loop_.run();
    log_suppressed(true);
    log(Level::kInfo, "stopped");
  }

 private:
  enum class Phase { kServing, kDraining, kAborting };

  // If it cannot listen, it throws and nothing has changed.
  Aborted apply(Settings& settings) {
    if (settings.daemon.threads != threads_)
      settings.warnings.push_back(source_.name() + ": threads will change at the next upgrade or restart");
    Tunnels tunnels = dispatcher_.prepare(settings);
    std::vector<ListenerSpec> specs = dispatcher_.listeners_for(tunnels);
    const auto add_own = [&](const auto& endpoint, RequestServer& server) {
      const auto serve = [&server](Descriptor socket, const net::Address&) {
        server.serve(std::move(socket));
      };
      if (endpoint)
        specs.insert(specs.begin(), {.endpoint = *endpoint, .on_accept = serve, .outlasts_drain = true});
    };
    add_own(settings.daemon.metrics, http_);
    add_own(settings.daemon.control, control_);
    listeners_.replace(specs);

    config_ = settings.daemon;
    configure_log(config_.log_level, config_.log_format);
    Aborted aborted = dispatcher_.apply(std::move(tunnels), config_);
    for (const std::string& name : listeners_.unused_activated())
      settings.warnings.push_back("nothing listens on systemd:" + printable(name));
    for (const std::string& warning : settings.warnings) log(Level::kWarning, warning);
    for (const auto& tunnel : dispatcher_.tunnels()) {
      for (const std::string& line : describe_tunnel(*tunnel))
        log(Level::kInfo, line, {{"tunnel", tunnel->config.name}});
    }
    return aborted;
  }

  std::string summary() const {
    return "serving " + counted(dispatcher_.tunnels().size(), "tunnel") + " on " +
           counted(dispatcher_.threads(), "thread") + ", kernel " +
           std::string(cipher::active_kernel().name) + ", version " GCMCRYPT_VERSION;
  }

  void announce(bool is_changing) {
    if (is_changing) return notifier_.reloading();
    notifier_.ready("serving " + counted(dispatcher_.tunnels().size(), "tunnel") +
                    (reloader_.last_succeeded() ? "" : "; the last reload was rejected"));
  }

  // The calendar can jump, so no timer is set for the moment at which a key expires.
  void on_second() {
    log_suppressed();
    const time_t now = time(nullptr);
    const auto expires = [&](const auto& tunnel) { return tunnel->peers.expire_between(checked_, now); };
    if (std::ranges::any_of(dispatcher_.tunnels(), expires))
      dispatcher_.workers().count_each(&Connection::reconfigure);
    checked_ = now;
  }

  // The watchdog hears from us only when every loop has answered, so one that hangs gets the daemon
  // restarted.
  void ping_watchdog() {
    dispatcher_.ping_workers([this] { notifier_.ping_watchdog(); });
  }

  void on_signal(int signal) {
    if (signal == reloader_.signal()) return reloader_.request();
    if (signal == upgrader_.signal()) return changes_.request(upgrader_);
    if (signal == SIGCHLD) return upgrader_.reap_children();
    if (phase_ == Phase::kAborting) return loop_.stop();
    phase_ == Phase::kDraining ? abort_remaining() : drain();
  }

  void drain() {
    phase_ = Phase::kDraining;
    drain_deadline_.fire_after(config_.drain_timeout);
    drain_check_.fire_every(10ms);
    notifier_.stopping(config_.drain_timeout + 2 * tunnel::kAbortGrace);
    reloader_.watch({});
    listeners_.drain();
    dispatcher_.drain();
    log(Level::kInfo, "draining " + counted(dispatcher_.connections(), "connection"));
    changes_.close();
  }

  void stop_if_drained() {
    if (dispatcher_.connections() == 0 && !changes_.owes_answers()) loop_.stop();
  }

  void abort_remaining() {
    if (std::exchange(phase_, Phase::kAborting) == Phase::kAborting) return;
    const size_t aborted = dispatcher_.abort_all();
    if (aborted != 0) log(Level::kWarning, "stopped draining; aborted " + counted(aborted, "connection"));
  }

  bool respond_to_control(std::string_view received, const Caller& caller) {
    const auto request = parse_control_request(received);
    if (!request) return false;
    if (request->verb == Verb::kReload) {
      reloader_.request(caller);
    } else if (request->verb == Verb::kUpgrade) {
      changes_.request(upgrader_, caller);
    } else if (request->verb == Verb::kStatus) {
      Report status = report();
      status.connections = dispatcher_.list_connections();
      status.lists_connections = request->connections;
      // It may list a million peers.
      background_.run(
          [status = std::move(status), json = request->json] { return status_reply(status, json); },
          [caller](std::future<Pieces> reply) { caller.answer(reply.get()); });
    } else if (request->verb == Verb::kPeers) {
      background_.run([tunnels = dispatcher_.tunnels(), wires = dispatcher_.list_wires(),
                       asked = *request] { return format_control_reply(peers_reply(tunnels, wires, asked)); },
                      [caller](std::future<std::string> reply) { caller.answer(reply.get()); });
    } else {
      caller.answer(format_control_reply({Exit::kUsage, "the daemon does not know that command\n"}));
    }
    return true;
  }

  bool respond_to_http(std::string_view received, const Caller& caller) const {
    const auto request = parse_http_request(received);
    if (!request) return false;
    const auto answer = [&](HttpStatus status, std::string body = {}) {
      caller.answer(format_http_response(*request, status, std::move(body)));
      return true;
    };
    if (request->status != HttpStatus::kOk) return answer(request->status);
    if (request->path == "/metrics") return answer(HttpStatus::kOk, format_metrics(report()));
    if (request->path != "/ready") return answer(HttpStatus::kNotFound);
    if (phase_ != Phase::kServing) return answer(HttpStatus::kUnavailable, "draining\n");
    return answer(HttpStatus::kOk, "ready\n");
  }

  Report report() const {
    return {.tunnels = dispatcher_.tunnels(),
            .draining = phase_ != Phase::kServing,
            .last_reload_successful = reloader_.last_succeeded(),
            .metrics_by_peer = config_.metrics_by_peer,
            .start_time = upgrader_.start_time(),
            .upgrades = upgrader_.upgrades(),
            .connections_by_thread = dispatcher_.connections_by_thread()};
  }

  const ConfigSource& source_;
  const unsigned threads_;  // as configured at the start
  DaemonConfig config_;
  Phase phase_ = Phase::kServing;
  time_t checked_ = time(nullptr);  // for keys that expire

  net::Loop loop_;
  Signals signals_{loop_, std::bind_front(&Daemon::on_signal, this)};  // before any thread starts
  Notifier notifier_;
  Background background_{loop_};
  Dispatcher dispatcher_;
  RequestServer control_{loop_, std::bind_front(&Daemon::respond_to_control, this)};
  RequestServer http_{loop_, std::bind_front(&Daemon::respond_to_http, this)};
  Listeners listeners_;
  ChangeQueue changes_{loop_, background_, std::bind_front(&Daemon::announce, this)};
  Reloader reloader_{loop_,   background_,           changes_,
                     source_, dispatcher_.tunnels(), std::bind_front(&Daemon::apply, this)};
  Upgrader upgrader_;
  net::Timer each_second_{loop_, [this] { on_second(); }};
  net::Timer watchdog_{loop_, [this] { ping_watchdog(); }};
  net::Timer drain_check_{loop_, [this] { stop_if_drained(); }};
  net::Timer drain_deadline_{loop_, [this] { abort_remaining(); }};
};

void run_from(Descriptor state, const ConfigSource& source, Invocation invocation) {
  std::vector<ActivatedSocket> activated = take_activated_sockets();
  std::optional<Inheritance> inheritance;
  Note note;
  Files files(Files::Kinds::kAny);
  if (state) {
    note = Note::parse(inheritance.emplace(std::move(state)).note());
    files = take_checked_files(Descriptor(note.checked_files));
  }
  Config config = load_config(source, files);
  configure_log(config.daemon.log_level, config.daemon.log_format);
  Settings settings = load_settings(std::move(config), files);

  Daemon daemon(source, std::move(invocation), settings.daemon, std::move(activated));
  inheritance ? daemon.take_over(std::move(settings), inheritance->state(), note)
              : daemon.start(std::move(settings));
  // Both hold keys, which must go when a reload or a connection's end retires them.
  FileVersions versions = std::exchange(files, Files(Files::Kinds::kAny)).versions();
  inheritance.reset();
  daemon.run(std::move(versions));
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

}  // namespace gcmcrypt::daemon
