#include "daemon/serve/daemon.h"

#include <csignal>

#include "base/cpus.h"
#include "base/text.h"
#include "cipher/active_kernel.h"
#include "daemon/serve/limits.h"

namespace gcmcrypt::daemon {
namespace {

using namespace std::chrono_literals;
using tunnel::Role;

constexpr auto kLookupInterval = 30s;
// Beyond this, newcomers wait in the kernel's backlog, where they cost no descriptor and evict nobody.
constexpr size_t kMostWaitingTasks = 64;

// A tunnel is the same one as long as its name and mode are. Tunnels with one target share its lookups.
void carry_over(Tunnel& tunnel, const Tunnels& others) {
  for (const auto& other : others) {
    if (other->config.name == tunnel.config.name && other->config.role == tunnel.config.role)
      tunnel.state = other->state;
    if (other->config.connect == tunnel.config.connect) tunnel.destination = other->destination;
  }
}

}  // namespace

Daemon::Daemon(std::string config_path, std::vector<ActivatedSocket> activated)
    : config_path_(std::move(config_path)),
      control_(loop_, [this](std::string_view received) { return answer_control(received); }),
      http_(loop_, [this](std::string_view received) { return answer_http(received); }),
      listeners_(loop_, std::move(activated),
                 [this] {
                   for (const auto& tunnel : tunnels_) evict_oldest(*tunnel, 1);
                 }),
      chores_(loop_, [this] { do_chores(); }),
      watchdog_(loop_, [this] { call_roll(); }),
      drain_check_(loop_,
                   [this] {
                     if (connections() == 0) loop_.stop();
                   }),
      drain_deadline_(loop_, [this] { abort_remaining(); }) {
  signals_.emplace_back(loop_, SIGHUP, [this] { reload(); });
  Files files(Files::Kinds::kAny);
  Settings settings = load_settings({config_path_}, files);
  for (const int signal : {SIGTERM, SIGINT})
    signals_.emplace_back(loop_, signal, [this] { on_stop_signal(); });
  raise_descriptor_limit();
  const unsigned threads = settings.daemon.threads != 0 ? settings.daemon.threads : available_cpus();
  while (workers_.size() < threads) workers_.push_back(std::make_unique<Worker>());
  apply(settings);
}

void Daemon::run() {
  chores_.fire_every(1s);
  if (const auto timeout = watchdog_timeout()) watchdog_.fire_every(std::max(*timeout / 4, net::Duration(1)));
  const std::string serving = "serving " + counted(tunnels_.size(), "tunnel");
  log(Level::kInfo, "ready: " + serving + " on " + counted(workers_.size(), "thread") + ", kernel " +
                        std::string(cipher::active_kernel().name) + ", version " GCMCRYPT_VERSION);
  notifier_.ready(serving);
  loop_.run();
  log_suppressed(true);
  log(Level::kInfo, "stopped");
}

// Returns how many connections it aborted. If it throws, nothing has changed.
size_t Daemon::apply(Settings& settings) {
  fit_to_descriptors(settings, raise_descriptor_limit(), workers_.size());
  Tunnels tunnels;
  for (Tunnel& tunnel : settings.tunnels) {
    carry_over(tunnel, tunnels_);
    carry_over(tunnel, tunnels);
    if (!tunnel.state) tunnel.state = std::make_shared<TunnelState>(workers_.size());
    if (!tunnel.destination) tunnel.destination = std::make_shared<net::Destination>(tunnel.config.connect);
    tunnels.push_back(std::make_shared<const Tunnel>(std::move(tunnel)));
  }
  listeners_.replace(listeners_for(settings.daemon, tunnels));

  config_ = settings.daemon;
  tunnels_ = std::move(tunnels);
  configure_log(config_.log_level, config_.log_format);
  for (const std::string& name : listeners_.unused_activated()) {
    settings.warnings.push_back("nothing listens on systemd:" + printable(name));
  }
  for (const std::string& warning : settings.warnings) log(Level::kWarning, warning);
  for (const auto& tunnel : tunnels_) {
    tunnel->destination->refresh(1s);
    const TunnelConfig& config = tunnel->config;
    for (const auto& listen : config.listen) {
      log(Level::kInfo, config.name + (config.role == Role::kServer ? ": decrypting " : ": encrypting ") +
                            listen.value.text() + " to " + config.connect.front().text());
    }
  }
  size_t aborted = 0;
  for (const auto& worker : workers_) aborted += worker->reconfigure(tunnels_);
  return aborted;
}

std::vector<ListenerSpec> Daemon::listeners_for(const DaemonConfig& config, const Tunnels& tunnels) {
  std::vector<ListenerSpec> specs;
  const auto served_by = [](RequestServer& server) {
    return [&server](Descriptor socket, const net::Address&) { server.serve(std::move(socket)); };
  };
  if (config.control) specs.push_back({*config.control, served_by(control_)});
  if (config.metrics) specs.push_back({*config.metrics, served_by(http_)});
  for (const auto& tunnel : tunnels) {
    const bool is_client = tunnel->config.role == Role::kClient;
    for (const auto& endpoint : tunnel->config.listen) {
      specs.push_back({
          .endpoint = endpoint,
          .on_accept = [this, tunnel](Descriptor socket,
                                      const net::Address& from) { accept(tunnel, std::move(socket), from); },
          .has_room = [this] { return workers_keep_up(); },
          .carries = is_client ? net::Carries::kPlaintext : net::Carries::kRecords,
          .local_only = is_client && !tunnel->config.allow_remote_plaintext,
          .mode = tunnel->config.socket_mode,
          .group = tunnel->socket_group,
      });
    }
  }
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

void Daemon::accept(const std::shared_ptr<const Tunnel>& tunnel, Descriptor socket,
                    const net::Address& from) {
  // The least busy worker; among equals, they take turns.
  const uint64_t serial = next_serial_++;
  size_t chosen = serial % workers_.size();
  for (size_t i = 0; i < workers_.size(); ++i) {
    if (workers_[i]->connections() < workers_[chosen]->connections()) chosen = i;
  }
  const ConnectionId id{serial, chosen};
  tunnel->state->handshakes.add(id);
  while (evict_oldest(*tunnel, tunnel->config.max_handshakes)) continue;
  workers_[chosen]->adopt({id, tunnel, std::move(socket), from, std::chrono::steady_clock::now()});
}

bool Daemon::workers_keep_up() const {
  size_t waiting = 0;
  for (const auto& worker : workers_) waiting += worker->waiting_tasks();
  return waiting < kMostWaitingTasks;
}

// A client's handshakes are its own applications', and count against max_connections instead.
bool Daemon::evict_oldest(const Tunnel& tunnel, size_t limit) {
  if (tunnel.config.role != Role::kServer) return false;
  const auto oldest = tunnel.state->handshakes.take_oldest_over(limit);
  if (oldest) workers_[oldest->worker]->evict(oldest->serial);
  return oldest.has_value();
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
  log(Level::kInfo, "draining " + counted(connections(), "connection"));
  drain_deadline_.fire_after(config_.drain_timeout);
  drain_check_.fire_every(10ms);
}

void Daemon::abort_remaining() {
  if (std::exchange(aborting_, true)) return;
  size_t aborted = 0;
  for (const auto& worker : workers_) aborted += worker->abort_all(tunnel::AbortReason::kShuttingDown);
  if (aborted != 0) log(Level::kWarning, "stopped draining; aborted " + counted(aborted, "connection"));
}

size_t Daemon::connections() const {
  size_t count = 0;
  for (const auto& worker : workers_) count += worker->connections();
  return count;
}

std::optional<std::string> Daemon::answer_control(std::string_view received) {
  const auto command = parse_control_request(received);
  if (!command) return std::nullopt;
  if (*command == Command::kUnknown)
    return format_control_reply({Exit::kUsage, "the daemon does not know that command\n"});
  if (*command == Command::kReload) return format_control_reply(reload());
  Report status = report();
  for (const auto& worker : workers_) worker->count_peers(status.peers);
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
  for (const auto& worker : workers_) report.connections_by_thread.push_back(worker->connections());
  return report;
}

void Daemon::do_chores() {
  log_suppressed();
  for (const auto& tunnel : tunnels_) tunnel->destination->refresh(kLookupInterval);
}

// The watchdog is fed only when every loop has answered, so one that hangs gets the daemon restarted.
void Daemon::call_roll() {
  if (unanswered_roll_calls_ != 0) return;
  unanswered_roll_calls_ = workers_.size();
  const auto answer = [this] {
    if (--unanswered_roll_calls_ == 0) notifier_.feed_watchdog();
  };
  for (const auto& worker : workers_) worker->post([this, answer] { mailbox_.post(answer); });
}

}  // namespace gcmcrypt::daemon
