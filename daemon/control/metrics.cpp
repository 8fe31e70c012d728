#include "base/text.h"
#include "cipher/active_kernel.h"
#include "daemon/control/reports.h"
#include "daemon/datagrams/sources.h"
#include "daemon/peers/roster.h"

namespace gcmcrypt::daemon {
namespace {

using std::to_string;
using tunnel::Cause;

std::string label_pair(std::string_view name, std::string_view value) {
  std::string text = std::string(name) + "=\"";
  // One label that is not UTF-8 would make Prometheus refuse the whole page.
  for (const char c : is_utf8(value) ? std::string(value) : printable(value)) {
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
    count += histogram.counts[i];
    out.line("_bucket", label_pair("le", Histogram::kBounds[i].first), to_string(count));
  }
  out.line("_sum", "", to_string(static_cast<double>(histogram.microseconds) / 1e6));
  out.line("_count", "", to_string(count));
}

void write_addresses(MetricWriter& out, const Tunnel& tunnel) {
  std::map<std::string, bool> addresses;  // two names may have one address
  for (const auto& destination : destinations_of(tunnel)) {
    if (tunnel.proxy && destination == tunnel.proxy->destination) continue;
    for (const auto& [address, up] : destination->health()) addresses.emplace(address, up);
  }
  for (const auto& [address, up] : addresses) out.sample(up ? 1 : 0, label_pair("address", address));
}

void write_datagrams(MetricWriter& out) {
  out.for_tunnels("datagrams_total", "counter", "Datagrams sent into the tunnel and received from it.",
                  [&](const Tunnel& tunnel) {
                    if (!tunnel.config.is_udp) return;
                    out.sample(tunnel.state->datagrams_sent, label_pair("direction", "sent"));
                    out.sample(tunnel.state->datagrams_received, label_pair("direction", "received"));
                  });
  out.for_tunnels("datagrams_dropped_total", "counter", "Datagrams that were not passed on.",
                  [&](const Tunnel& tunnel) {
                    for (size_t i = 0; tunnel.config.is_udp && i < kDropLabels.size(); ++i)
                      out.sample(tunnel.state->datagrams_dropped[i], label_pair("reason", kDropLabels[i]));
                  });
  out.for_tunnels("datagram_sources", "gauge", "Senders of datagrams that are remembered now.",
                  [&](const Tunnel& tunnel) {
                    if (tunnel.config.is_udp) out.sample(tunnel.state->sources->size());
                  });
}

void write_agents(MetricWriter& out, const Tunnel& tunnel) {
  if (tunnel.config.mode != TunnelMode::kRelay) return;
  std::map<std::string, bool> online;  // two keys may have one name
  for (const PeerList* list : tunnel.peers.lists()) {
    for (const keys::PublicKey& key : list->order)
      online[tunnel.peer_name({.peer = key})] |= tunnel.state->presence.is_online(PeerId::of_caller(key, {}));
  }
  for (const auto& [name, is_online] : online) out.sample(is_online ? 1 : 0, label_pair("peer", name));
}

void write_peers(MetricWriter& out) {
  out.for_tunnels("peer_online", "gauge", "1 for a relay's listed agent that is online, else 0.",
                  [&](const Tunnel& tunnel) { write_agents(out, tunnel); });
  out.for_tunnels("peer_connections_total", "counter", "Connections opened with each peer.",
                  [&](const Tunnel& tunnel) {
                    for (const auto& [peer, totals] : tunnel.state->peer_totals())
                      out.sample(totals.connections, label_pair("peer", peer));
                  });
  out.for_tunnels(
      "peer_bytes_total", "counter", "Application bytes sent to each peer and received from it.",
      [&](const Tunnel& tunnel) {
        for (const auto& [peer, totals] : tunnel.state->peer_totals()) {
          out.sample(totals.sent, label_pair("peer", peer) + "," + label_pair("direction", "sent"));
          out.sample(totals.received, label_pair("peer", peer) + "," + label_pair("direction", "received"));
        }
      });
}

void write_process(MetricWriter& out, const Report& report) {
  out.declare("last_reload_successful", "gauge", "0 if the last reload was rejected, else 1.");
  out.sample(report.last_reload_successful ? 1 : 0);
  out.declare("log_lines_lost_total", "counter", "Lines that could not be written to the log.");
  out.sample(lost_log_lines());
  out.declare("build_info", "gauge", "1, with the running program's version and kernel.");
  out.sample(
      1, label_pair("version", GCMCRYPT_VERSION) + "," + label_pair("kernel", cipher::active_kernel().name));
  out.declare("start_time_seconds", "gauge", "When the process started. An upgrade keeps it.");
  out.line("", "", to_string(report.start_time));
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
  out.for_tunnels("post_quantum_connections_total", "counter", "Connections opened with post-quantum keys.",
                  [&](const Tunnel& tunnel) { out.sample(tunnel.state->post_quantum_total); });
  out.for_tunnels("spares", "gauge", "Connections that wait for an application.",
                  [&](const Tunnel& tunnel) { out.sample(tunnel.state->spares()); });
  out.for_tunnels("peers_online", "gauge", "A relay's agents that are online.", [&](const Tunnel& tunnel) {
    if (tunnel.config.mode == TunnelMode::kRelay) out.sample(tunnel.state->presence.online());
  });
  out.for_tunnels("resumes_total", "counter", "Times that a connection went on over a new wire.",
                  [&](const Tunnel& tunnel) { out.sample(tunnel.state->resumes); });
  out.for_tunnels("connections_waiting", "gauge",
                  "Connections that have lost their wire, and wait for another.",
                  [&](const Tunnel& tunnel) { out.sample(tunnel.state->resume_table.waiting()); });
  out.for_tunnels("address_up", "gauge", "0 for an address that failed and has not answered since, else 1.",
                  [&](const Tunnel& tunnel) { write_addresses(out, tunnel); });
  write_datagrams(out);
  if (report.metrics_by_peer) write_peers(out);
  write_process(out, report);
  return out.text();
}

}  // namespace gcmcrypt::daemon
