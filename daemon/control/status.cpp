#include <unistd.h>

#include <algorithm>

#include "app/json.h"
#include "base/text.h"
#include "daemon/control/reports.h"
#include "daemon/datagrams/sources.h"
#include "daemon/peers/tunnel_state.h"
#include "keys/key_text.h"

namespace gcmcrypt::daemon {
namespace {

using std::to_string;

// One tunnel's open connections.
struct Usage {
  std::vector<const ConnectionRecord*> connections;  // oldest first
  std::map<std::string, size_t> by_peer;
  size_t post_quantum = 0;
};

std::map<std::string, Usage> usage_by_tunnel(const Report& report) {
  std::map<std::string, Usage> all;
  for (const ConnectionRecord& record : report.connections) {
    Usage& usage = all[record.tunnel];
    usage.connections.push_back(&record);
    if (!record.peer.empty()) ++usage.by_peer[record.peer];
    if (record.post_quantum) ++usage.post_quantum;
  }
  return all;
}

std::string text_of(const net::Endpoint& endpoint) { return endpoint.text(); }
std::string text_of(const Located<net::Endpoint>& endpoint) { return endpoint.value.text(); }

template <class Endpoints>
Row texts_of(const Endpoints& endpoints) {
  Row texts;
  for (const auto& endpoint : endpoints) texts.push_back(text_of(endpoint));
  return texts;
}

Json json_of(const ConnectionRecord& record) {
  Json json;
  for (const Field& field : record.fields()) {
    if (field.name != "outcome") std::visit([&](auto value) { json[field.name] = value; }, field.value);
  }
  return json;
}

Json json_of(const Tunnel& tunnel, const Usage& usage, bool lists_connections) {
  const TunnelConfig& config = tunnel.config;
  const tunnel::Traffic traffic = tunnel.state->traffic();
  Json json = {{"name", config.name},
               {"mode", mode_name(config.mode)},
               {"listen", texts_of(config.listen)},
               {"connect", config.connect.empty() ? Json() : Json(config.connect.front().text())},
               {"connect_list", texts_of(config.connect)},
               {"relay", texts_of(config.relays)},
               {"expose", texts_of(config.expose)},
               {"socks", texts_of(config.socks)},
               {"ports", Json::object()},
               {"service", config.service},
               {"connections", tunnel.state->active.load()},
               {"post_quantum_connections", usage.post_quantum},
               {"max_connections", config.max_connections},
               {"handshakes", tunnel.state->handshakes.size()},
               {"spares", tunnel.state->spares()},
               {"waiting", tunnel.state->resume_table.waiting()},
               {"sources", config.is_udp ? tunnel.state->sources->size() : 0},
               {"bytes_sent", traffic.sent},
               {"bytes_received", traffic.received},
               {"peers", usage.by_peer}};
  for (const auto& [port, targets] : config.ports) json["ports"][to_string(port)] = texts_of(targets);
  if (!lists_connections) return json;
  Json& list = json["connection_list"] = Json::array();
  for (const ConnectionRecord* record : usage.connections) list.push_back(json_of(*record));
  return json;
}

// An agent's relays stand where others listen, and a relay's applications where others connect.
Row row_of(const Tunnel& tunnel) {
  const TunnelConfig& config = tunnel.config;
  const auto cell = [](const auto& endpoints) { return joined(texts_of(endpoints), ",", std::identity()); };
  Row targets;
  if (!config.connect.empty()) targets.push_back(cell(config.connect));
  if (!config.expose.empty()) targets.push_back("expose=" + cell(config.expose));
  if (!config.socks.empty()) targets.push_back("socks=" + cell(config.socks));
  for (const auto& [port, endpoints] : config.ports)
    targets.push_back(to_string(port) + "=" + cell(endpoints));
  return {printable(config.name),
          mode_name(config.mode),
          to_string(tunnel.state->active),
          to_string(config.max_connections),
          to_string(tunnel.state->handshakes.size()),
          config.relays.empty() ? cell(config.listen) : "relay=" + cell(config.relays),
          joined(targets, " ", std::identity())};
}

Row row_of(const ConnectionRecord& record) {
  return {to_string(record.id),
          printable(record.tunnel),
          record.peer.empty() ? "-" : printable(record.peer),
          record.address,
          to_string(record.sent),
          to_string(record.received),
          to_string(record.duration.count() / 1000) + "s",
          record.post_quantum ? "yes" : "no",
          record.key,
          to_string(record.resumes)};
}

// The members of a JSON array, without its brackets.
std::string json_of(const PeerList& list) {
  std::string text;
  const time_t now = time(nullptr);
  for (const auto& [key, peer] : list.peers) {
    if (!peer.is_current(now)) continue;
    text.append(text.empty() ? "" : ",")
        .append(json_text({{"name", peer.name}, {"key", keys::to_text(key)}}));
  }
  return text;
}

// An object's text, left open at the start of one more field's array.
std::string open_array(const Json& object, const std::string& field) {
  std::string text = json_text(object);
  text.back() = ',';
  return text + '"' + field + "\":[";
}

// Each tunnel names all its peers, so those of a file that tunnels share are a piece that repeats.
void add_json(const Report& report, Pieces& pieces) {
  const auto add = [&](std::string text) {
    pieces.push_back(std::make_shared<const std::string>(std::move(text)));
  };
  auto usage = usage_by_tunnel(report);
  Json status = {{"version", GCMCRYPT_VERSION},
                 {"pid", getpid()},
                 {"upgrades", report.upgrades},
                 {"draining", report.draining},
                 {"last_reload_successful", report.last_reload_successful},
                 {"connections_by_thread", report.connections_by_thread}};
  add(open_array(status, "tunnels"));
  std::map<const PeerList*, std::shared_ptr<const std::string>> files;
  for (const auto& tunnel : report.tunnels) {
    auto& filed = files[tunnel->peers.filed.get()];
    if (!filed) filed = std::make_shared<const std::string>(json_of(*tunnel->peers.filed));
    const std::string own = json_of(*tunnel->peers.own);
    add(open_array(json_of(*tunnel, usage[tunnel->config.name], report.lists_connections),
                   "authorised_peers") +
        own + (own.empty() || filed->empty() ? "" : ","));
    if (!filed->empty()) pieces.push_back(filed);
    add(tunnel == report.tunnels.back() ? "]}" : "]},");
  }
  add("]}\n");
}

std::string format_table(const Report& report) {
  constexpr size_t kLongestRepeatedList = 100;
  std::map<const PeerList*, std::string> first_tunnels;
  const time_t now = time(nullptr);
  std::vector<Row> tunnels = {{"TUNNEL", "MODE", "CONNECTIONS", "LIMIT", "HANDSHAKES", "LISTEN", "CONNECT"}};
  std::vector<Row> peers = {{"TUNNEL", "PEER", "CONNECTIONS"}};
  std::vector<Row> connections = {
      {"ID", "TUNNEL", "PEER", "ADDRESS", "SENT", "RECEIVED", "DURATION", "POST-QUANTUM", "KEY", "RESUMES"}};
  std::string remarks;
  auto usages = usage_by_tunnel(report);
  for (const auto& tunnel : report.tunnels) {
    const std::string name = printable(tunnel->config.name);
    Usage& usage = usages[tunnel->config.name];
    tunnels.push_back(row_of(*tunnel));
    for (const PeerList* list : tunnel->peers.lists()) {
      const auto [first, is_first] = first_tunnels.try_emplace(list, name);
      if (!is_first && list->peers.size() > kLongestRepeatedList) {
        remarks +=
            "Idle peers of " + name + " are left out: it has the peers_file of " + first->second + ".\n";
        continue;
      }
      for (const auto& [key, peer] : list->peers) {
        if (peer.is_current(now))
          usage.by_peer.try_emplace(peer.name.empty() ? keys::to_text(key) : peer.name);
      }
    }
    for (const auto& [peer, count] : usage.by_peer)
      peers.push_back({name, printable(peer), to_string(count)});
    for (const ConnectionRecord* record : usage.connections) connections.push_back(row_of(*record));
    if (const uint64_t spares = tunnel->state->spares(); spares != 0)
      remarks += "Spare connections of " + name + ": " + to_string(spares) + ".\n";
    if (const size_t waiting = tunnel->state->resume_table.waiting(); waiting != 0)
      remarks += "Connections of " + name + " that wait for a wire: " + to_string(waiting) + ".\n";
    if (!usage.connections.empty()) {
      remarks += "Post-quantum connections of " + name + ": " + to_string(usage.post_quantum) + " of " +
                 to_string(usage.connections.size()) + ".\n";
    }
  }
  if (!report.last_reload_successful)
    remarks += "The last reload was rejected: the configuration before it is in use.\n";
  if (report.draining) remarks += "Draining: no new connections are accepted.\n";

  std::string text = format_rows(tunnels);
  if (peers.size() > 1) text += "\n" + format_rows(peers);
  if (report.lists_connections) text += "\n" + format_rows(connections);
  return remarks.empty() ? text : text + "\n" + remarks;
}

}  // namespace

std::string format_rows(const std::vector<Row>& rows) {
  const auto width_of = [](const std::string& cell) {
    return static_cast<size_t>(std::ranges::count_if(cell, [](char c) { return (c & 0xc0) != 0x80; }));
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

Pieces status_reply(const Report& report, bool as_json) {
  Pieces pieces = {std::make_shared<const std::string>(
      format_control_reply({Exit::kOk, as_json ? "" : format_table(report)}))};
  if (as_json) add_json(report, pieces);
  return pieces;
}

}  // namespace gcmcrypt::daemon
