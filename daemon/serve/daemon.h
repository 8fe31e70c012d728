// The main thread. It accepts connections and hands them to the workers, and serves signals, the control
// socket, metrics and systemd. No data passes through it.
#pragma once

#include "daemon/control/reports.h"
#include "daemon/control/request_server.h"
#include "daemon/control/requests.h"
#include "daemon/serve/dispatcher.h"

namespace gcmcrypt::daemon {

class Daemon {
 public:
  // Loads the configuration and starts to listen, or throws.
  Daemon(std::string config_path, std::vector<ActivatedSocket> activated);

  // Returns once drained.
  void run();

 private:
  size_t apply(Settings& settings);
  std::vector<ListenerSpec> listeners_for(const DaemonConfig& config, const Tunnels& tunnels);
  ControlReply reload();

  void on_stop_signal();
  void abort_remaining();

  std::optional<std::string> answer_control(std::string_view received);
  std::optional<std::string> answer_http(std::string_view received) const;
  Report report() const;

  std::string config_path_;
  Notifier notifier_;
  net::Loop loop_;
  std::optional<Dispatcher> dispatcher_;
  DaemonConfig config_;
  Tunnels tunnels_;
  RequestServer control_;
  RequestServer http_;
  Listeners listeners_;
  std::vector<net::SignalWatcher> signals_;
  net::Timer chores_;
  net::Timer watchdog_;
  net::Timer drain_check_;
  net::Timer drain_deadline_;

  bool last_reload_successful_ = true;
  bool draining_ = false;
  bool aborting_ = false;
};

}  // namespace gcmcrypt::daemon
