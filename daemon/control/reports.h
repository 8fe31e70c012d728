// The daemon's state as metrics, as JSON and as a table. Any thread may format a report.
#pragma once

#include "daemon/config/settings.h"
#include "daemon/connections/connection_record.h"
#include "daemon/control/requests.h"

namespace gcmcrypt::daemon {

struct Report {
  Tunnels tunnels;
  bool draining = false;
  bool last_reload_successful = true;
  bool metrics_by_peer = false;
  int64_t start_time = 0;  // of the process, in seconds since 1970
  uint64_t upgrades = 0;
  std::vector<size_t> connections_by_thread = {};
  // Only for the status, which sums them up, and may list them too.
  std::vector<ConnectionRecord> connections = {};
  bool lists_connections = false;
};

// In Prometheus's text format.
std::string format_metrics(const Report& report);
// The whole reply on the control socket.
Pieces status_reply(const Report& report, bool as_json);
ControlReply peers_reply(const Tunnels& tunnels, const std::vector<WireRecord>& wires,
                         const ControlRequest& request);

// In aligned columns.
using Row = std::vector<std::string>;
std::string format_rows(const std::vector<Row>& rows);

}  // namespace gcmcrypt::daemon
