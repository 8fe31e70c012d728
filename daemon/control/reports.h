// The daemon's state as metrics, as JSON and as a table.
#pragma once

#include "daemon/serve/roster.h"

namespace gcmcrypt::daemon {

// By tunnel, and then by peer.
using PeerCounts = std::map<std::string, std::map<std::string, size_t>>;

struct Report {
  Tunnels tunnels;
  bool draining = false;
  bool last_reload_successful = true;
  std::vector<size_t> connections_by_thread = {};
  PeerCounts peers = {};  // not among the metrics
};

// In Prometheus's text format.
std::string format_metrics(const Report& report);
std::string format_status_json(const Report& report);
std::string format_status_table(const Report& report);

}  // namespace gcmcrypt::daemon
