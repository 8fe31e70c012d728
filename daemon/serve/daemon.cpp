#include "daemon/serve/daemon.h"

#include <csignal>

#include "base/cpus.h"
#include "base/text.h"
#include "cipher/active_kernel.h"
#include "daemon/serve/limits.h"

namespace gcmcrypt::daemon {

using namespace std::chrono_literals;

Daemon::Daemon(std::string config_path, std::vector<ActivatedSocket> activated)
    : config_path_(std::move(config_path)),
      control_(loop_, [this](std::string_view received) { return answer_control(received); }),
      http_(loop_, [this](std::string_view received) { return answer_http(received); }),
      listeners_(loop_, std::move(activated), [this] { dispatcher_->free_descriptor(); }),
      chores_(loop_, [] { log_suppressed(); }),
      watchdog_(loop_, [this] { dispatcher_->ping_workers([this] { notifier_.feed_watchdog(); }); }),
      drain_check_(loop_,
                   [this] {
                     if (dispatcher_->connections() == 0) loop_.stop();
                   }),
      drain_deadline_(loop_, [this] { abort_remaining(); }) {
  signals_.emplace_back(loop_, SIGHUP, [this] { reload(); });
  Files files(Files::Kinds::kAny);
  Settings settings = load_settings({config_path_}, files);
  for (const int signal : {SIGTERM, SIGINT})
    signals_.emplace_back(loop_, signal, [this] { on_stop_signal(); });
  raise_descriptor_limit();
  const unsigned threads = settings.daemon.threads != 0 ? settings.daemon.threads : available_cpus();
  dispatcher_.emplace(loop_, threads);
  apply(settings);
}

void Daemon::run() {
  chores_.fire_every(1s);
  if (const auto timeout = watchdog_timeout()) watchdog_.fire_every(std::max(*timeout / 4, net::Duration(1)));
  const std::string serving = "serving " + counted(tunnels_.size(), "tunnel");
  log(Level::kInfo, "ready: " + serving + " on " + counted(dispatcher_->threads(), "thread") + ", kernel " +
                        std::string(cipher::active_kernel().name) + ", version " GCMCRYPT_VERSION);
  notifier_.ready(serving);
  loop_.run();
  log_suppressed(true);
  log(Level::kInfo, "stopped");
}

// Returns how many connections it aborted. If it throws, nothing has changed.
size_t Daemon::apply(Settings& settings) {
  Tunnels tunnels = dispatcher_->prepare(settings);
  listeners_.replace(listeners_for(settings.daemon, tunnels));

  config_ = settings.daemon;
  tunnels_ = std::move(tunnels);
  configure_log(config_.log_level, config_.log_format);
  for (const std::string& name : listeners_.unused_activated()) {
    settings.warnings.push_back("nothing listens on systemd:" + printable(name));
  }
  for (const std::string& warning : settings.warnings) log(Level::kWarning, warning);
  for (const auto& tunnel : tunnels_) {
    const TunnelConfig& config = tunnel->config;
    for (const auto& listen : config.listen) {
      log(Level::kInfo, config.name + (config.has_target() ? ": decrypting " : ": encrypting ") +
                            listen.value.text() + " to " +
                            joined(config.connect, ", ", std::mem_fn(&net::Endpoint::text)));
    }
  }
  return dispatcher_->apply(tunnels_, config_);
}

std::vector<ListenerSpec> Daemon::listeners_for(const DaemonConfig& config, const Tunnels& tunnels) {
  std::vector<ListenerSpec> specs = dispatcher_->listeners_for(tunnels);
  const auto served_by = [](RequestServer& server) {
    return [&server](Descriptor socket, const net::Address&) { server.serve(std::move(socket)); };
  };
  if (config.control) specs.push_back({*config.control, served_by(control_)});
  if (config.metrics) specs.push_back({*config.metrics, served_by(http_)});
  return specs;
}

ControlReply Daemon::reload() {
  if (draining_) {
    last_reload_successful_ = false;
    log(Level::kWarning, "reload rejected: the daemon is draining");
    return {Exit::kUsage, "reload rejected: the daemon is draining\n"};
  }
  notifier_.reloading();
  ControlReply reply;
  const auto reject = [&](const std::string& cause, const std::string& hint) {
    const std::string line = "reload rejected, nothing changed: " + cause;
    log(Level::kError, hint.empty() ? line : line + " (" + hint + ")");
    reply = {Exit::kUsage, line + "\n" + (hint.empty() ? "" : "hint: " + hint + "\n")};
  };
  try {
    Files files(Files::Kinds::kRegular);
    Settings settings = load_settings({config_path_}, files);
    if (settings.daemon.threads != config_.threads) {
      throw Error(Failure::kUsage, printable(config_path_) + ": threads cannot change without a restart");
    }
    const std::string line = "reloaded; aborted " + counted(apply(settings), "connection");
    log(Level::kInfo, line);
    for (const std::string& warning : settings.warnings) reply.text += "warning: " + warning + "\n";
    reply.text += line + "\n";
  } catch (const Error& error) {
    reject(error.what(), hint_for(error));
  } catch (const std::bad_alloc&) {
    reject("out of memory", "");
  }
  flush_log(100ms);
  last_reload_successful_ = reply.code == Exit::kOk;
  notifier_.ready("serving " + counted(tunnels_.size(), "tunnel") +
                  (last_reload_successful_ ? "" : "; the last reload was rejected"));
  return reply;
}

void Daemon::on_stop_signal() {
  if (aborting_) return loop_.stop();
  if (draining_) return abort_remaining();
  draining_ = true;
  notifier_.stopping(config_.drain_timeout + 2 * tunnel::kAbortGrace);
  std::vector<net::Endpoint> endpoints;
  for (const auto& tunnel : tunnels_) {
    for (const auto& listen : tunnel->config.listen) endpoints.push_back(listen.value);
  }
  listeners_.close(endpoints);
  dispatcher_->drain();
  log(Level::kInfo, "draining " + counted(dispatcher_->connections(), "connection"));
  drain_deadline_.fire_after(config_.drain_timeout);
  drain_check_.fire_every(10ms);
}

void Daemon::abort_remaining() {
  if (std::exchange(aborting_, true)) return;
  const size_t aborted = dispatcher_->abort_all();
  if (aborted != 0) log(Level::kWarning, "stopped draining; aborted " + counted(aborted, "connection"));
}

std::optional<std::string> Daemon::answer_control(std::string_view received) {
  const auto command = parse_control_request(received);
  if (!command) return std::nullopt;
  if (*command == Command::kUnknown)
    return format_control_reply({Exit::kUsage, "the daemon does not know that command\n"});
  if (*command == Command::kReload) return format_control_reply(reload());
  Report status = report();
  for (const auto& record : dispatcher_->list_connections()) {
    if (!record.peer.empty()) ++status.peers[record.tunnel][record.peer];
  }
  return format_control_reply(
      {Exit::kOk, *command == Command::kStatus ? format_status_table(status) : format_status_json(status)});
}

std::optional<std::string> Daemon::answer_http(std::string_view received) const {
  const auto request = parse_http_request(received);
  if (!request) return std::nullopt;
  if (request->status != HttpStatus::kOk) return format_http_response(*request, request->status);
  if (request->path == "/metrics")
    return format_http_response(*request, HttpStatus::kOk, format_metrics(report()));
  if (request->path != "/ready") return format_http_response(*request, HttpStatus::kNotFound);
  return draining_ ? format_http_response(*request, HttpStatus::kUnavailable, "draining\n")
                   : format_http_response(*request, HttpStatus::kOk, "ready\n");
}

Report Daemon::report() const {
  Report report{tunnels_, draining_, last_reload_successful_};
  report.connections_by_thread = dispatcher_->connections_by_thread();
  return report;
}

}  // namespace gcmcrypt::daemon
