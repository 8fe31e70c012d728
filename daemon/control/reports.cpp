#include "daemon/control/reports.h"

#include <unistd.h>

#include <algorithm>

#include "base/text.h"

namespace gcmcrypt::daemon {
namespace {

using std::to_string;
using tunnel::Cause;

std::string label_pair(std::string_view name, std::string_view value) {
  std::string text = std::string(name) + "=\"";
  for (const char c : value) {
    if (c == '\\' || c == '"' || c == '\n') text += '\\';
    text += c == '\n' ? 'n' : c;
  }
  return text + '"';
}

class MetricWriter {
 public:
  explicit MetricWriter(const Tunnels& tunnels) : tunnels_(tunnels) {}

  void declare(std::string_view name, std::string_view type, std::string_view help) {
    name_ = "gcmcrypt_" + std::string(name);
    text_.append("# HELP ").append(name_).append(" ").append(help).append("\n");
    text_.append("# TYPE ").append(name_).append(" ").append(type).append("\n");
    labels_.clear();
  }

  // Declares a metric, and has `write` give its samples for each tunnel.
  template <class Write>
  void for_tunnels(std::string_view name, std::string_view type, std::string_view help, Write write) {
    declare(name, type, help);
    for (const auto& tunnel : tunnels_) {
      labels_ = label_pair("tunnel", tunnel->config.name);
      write(*tunnel);
    }
  }

  void sample(uint64_t value, const std::string& label = {}) { line("", label, to_string(value)); }

  void line(std::string_view suffix, const std::string& label, const std::string& value) {
    const std::string labels = labels_ + (labels_.empty() || label.empty() ? "" : ",") + label;
    text_.append(name_).append(suffix).append(labels.empty() ? "" : "{" + labels + "}");
    text_.append(" ").append(value).append("\n");
  }

  const std::string& text() const { return text_; }

 private:
  const Tunnels& tunnels_;
  std::string name_;
  std::string labels_;
  std::string text_;
};

void write_causes(MetricWriter& out, const TunnelState& state, Cause first, Cause last) {
  for (auto i = static_cast<size_t>(first); i <= static_cast<size_t>(last); ++i) {
    out.sample(state.causes[i], label_pair("reason", label(static_cast<Cause>(i))));
  }
}

void write_histogram(MetricWriter& out, const Histogram& histogram) {
  uint64_t count = 0;
  for (size_t i = 0; i < Histogram::kBounds.size(); ++i) {
    count += histogram.count(i);
    out.line("_bucket", label_pair("le", Histogram::kBounds[i].first), to_string(count));
  }
  out.line("_sum", "", to_string(histogram.sum_in_seconds()));
  out.line("_count", "", to_string(count));
}

using Fields = std::vector<std::pair<std::string, std::string>>;

std::string json_object(const Fields& fields) {
  return "{" +
         joined(fields, ",",
                [](const auto& field) { return json_string(field.first) + ":" + field.second; }) +
         "}";
}

std::string json_boolean(bool value) { return value ? "true" : "false"; }

std::string mode_of(const Tunnel& tunnel) { return mode_name(tunnel.config.mode); }

Fields peers_of(const Report& report, const Tunnel& tunnel) {
  Fields peers;
  if (const auto found = report.peers.find(tunnel.config.name); found != report.peers.end()) {
    for (const auto& [name, count] : found->second) peers.emplace_back(name, to_string(count));
  }
  return peers;
}

using Row = std::vector<std::string>;

std::string table(const std::vector<Row>& rows) {
  const auto width_of = [](const std::string& cell) {
    return static_cast<size_t>(
        std::count_if(cell.begin(), cell.end(), [](char c) { return (c & 0xc0) != 0x80; }));
  };
  std::vector<size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  std::string text;
  for (const Row& row : rows) {
    for (size_t i = 0; i + 1 < row.size(); ++i)
      text.append(row[i]).append(widths[i] - width_of(row[i]) + 2, ' ');
    text.append(row.back()).append("\n");
  }
  return text;
}

}  // namespace

std::string format_metrics(const Report& report) {
  MetricWriter out(report.tunnels);
  out.for_tunnels("connections_active", "gauge", "Connections that are open now.",
                  [&](const Tunnel& tunnel) { out.sample(tunnel.state->active); });
  out.for_tunnels("connections_limit", "gauge", "The most connections allowed at once.",
                  [&](const Tunnel& tunnel) { out.sample(tunnel.config.max_connections); });
  out.for_tunnels("connections_total", "counter", "Connections opened.",
                  [&](const Tunnel& tunnel) { out.sample(tunnel.state->total); });
  out.for_tunnels("handshakes_active", "gauge", "Connections accepted but not yet open.",
                  [&](const Tunnel& tunnel) { out.sample(tunnel.state->handshakes.size()); });
  out.for_tunnels("bytes_total", "counter", "Application bytes sent into the tunnel and received from it.",
                  [&](const Tunnel& tunnel) {
                    const tunnel::Traffic traffic = tunnel.state->traffic();
                    out.sample(traffic.sent, label_pair("direction", "sent"));
                    out.sample(traffic.received, label_pair("direction", "received"));
                  });
  out.for_tunnels(
      "handshake_failures_total", "counter", "Connections that failed before they were open.",
      [&](const Tunnel& tunnel) { write_causes(out, *tunnel.state, Cause::kNotATunnel, Cause::kEvicted); });
  out.for_tunnels("aborts_total", "counter", "Connections aborted by either end.", [&](const Tunnel& tunnel) {
    for (size_t i = 0; i < tunnel::kAbortReasons; ++i) {
      out.sample(tunnel.state->abort_reasons[i],
                 label_pair("reason", label(static_cast<tunnel::AbortReason>(i))));
    }
    write_causes(out, *tunnel.state, Cause::kProtocolError, Cause::kWireLost);
  });
  out.for_tunnels("target_failures_total", "counter", "Failures to reach the address in connect.",
                  [&](const Tunnel& tunnel) { out.sample(tunnel.state->target_failures); });
  out.for_tunnels("handshake_duration_seconds", "histogram",
                  "Time from accepting a connection to its opening.",
                  [&](const Tunnel& tunnel) { write_histogram(out, tunnel.state->handshake_duration); });
  out.declare("last_reload_successful", "gauge", "0 if the last reload was rejected, else 1.");
  out.sample(report.last_reload_successful ? 1 : 0);
  return out.text();
}

std::string format_status_json(const Report& report) {
  const auto describe = [&](const std::shared_ptr<const Tunnel>& tunnel) {
    const TunnelConfig& config = tunnel->config;
    const tunnel::Traffic traffic = tunnel->state->traffic();
    return json_object(
        {{"name", json_string(config.name)},
         {"mode", json_string(mode_of(*tunnel))},
         {"listen", json_array(config.listen, [](const auto& at) { return json_string(at.value.text()); })},
         {"connect", json_string(config.connect.front().text())},
         {"connections", to_string(tunnel->state->active)},
         {"max_connections", to_string(config.max_connections)},
         {"handshakes", to_string(tunnel->state->handshakes.size())},
         {"bytes_sent", to_string(traffic.sent)},
         {"bytes_received", to_string(traffic.received)},
         {"peers", json_object(peers_of(report, *tunnel))}});
  };
  return json_object({{"version", json_string(GCMCRYPT_VERSION)},
                      {"pid", to_string(getpid())},
                      {"draining", json_boolean(report.draining)},
                      {"last_reload_successful", json_boolean(report.last_reload_successful)},
                      {"connections_by_thread",
                       json_array(report.connections_by_thread, [](size_t n) { return to_string(n); })},
                      {"tunnels", json_array(report.tunnels, describe)}}) +
         "\n";
}

std::string format_status_table(const Report& report) {
  std::vector<Row> tunnels = {{"TUNNEL", "MODE", "CONNECTIONS", "LIMIT", "HANDSHAKES", "LISTEN", "CONNECT"}};
  std::vector<Row> peers = {{"TUNNEL", "PEER", "CONNECTIONS"}};
  for (const auto& tunnel : report.tunnels) {
    const TunnelConfig& config = tunnel->config;
    tunnels.push_back({printable(config.name), mode_of(*tunnel), to_string(tunnel->state->active),
                       to_string(config.max_connections), to_string(tunnel->state->handshakes.size()),
                       joined(config.listen, ",", [](const auto& at) { return at.value.text(); }),
                       config.connect.front().text()});
    for (const auto& [name, count] : peers_of(report, *tunnel))
      peers.push_back({printable(config.name), printable(name), count});
  }
  std::string text = table(tunnels);
  if (peers.size() > 1) text += "\n" + table(peers);
  if (!report.last_reload_successful)
    text += "\nThe last reload was rejected: the configuration before it is in use.\n";
  if (report.draining) text += "\nDraining: no new connections are accepted.\n";
  return text;
}

}  // namespace gcmcrypt::daemon
