#include "daemon/config/config.h"

#include <deque>
#include <filesystem>
#include <set>
#include <sstream>

#include "base/path.h"
#include "daemon/config/addresses.h"
#include "daemon/config/toml_reader.h"
#include "keys/key_text.h"

namespace gcmcrypt::daemon {
namespace {

using net::Endpoint;
using enum TunnelMode;

constexpr auto kTopKeys = std::to_array<std::string_view>({"daemon", "tunnel"});
constexpr auto kDaemonKeys =
    std::to_array<std::string_view>({"threads", "control", "metrics", "metrics_by_peer", "drain_timeout",
                                     "log_level", "log_format", "log_connections", "watch", "include"});
// clang-format off
constexpr auto kTunnelKeys = std::to_array<std::string_view>({
    "name", "mode", "listen", "expose", "socks", "connect", "ports", "relay", "keys", "peers", "peers_file",
    "service", "post_quantum", "spare_connections", "max_connections", "max_connections_per_peer",
    "max_handshakes", "handshake_timeout", "connect_timeout", "heartbeat", "peer_timeout", "idle_timeout",
    "resume_timeout", "proxy", "proxy_credentials", "proxy_protocol", "accept_proxy_from",
    "allow_remote_plaintext", "socket_mode", "socket_group"});
// clang-format on
constexpr auto kProxyNames = std::to_array<std::string_view>({"off", "peer", "open"});
constexpr auto kPostQuantumNames = std::to_array<std::string_view>({"prefer", "require", "off"});

constexpr unsigned kMostThreads = 1024;
constexpr unsigned kMostConnections = 100'000'000;
constexpr unsigned kMostSpares = 1024;
constexpr unsigned kAgentSpares = 4;
constexpr std::chrono::hours kLongestResume{24};
constexpr std::chrono::seconds kSourceTimeout{60};
constexpr size_t kLongestName = 255;
constexpr int kHeartbeatsPerTimeout = 4;

std::string advise_on_table(std::string_view key) {
  if (std::ranges::count(kDaemonKeys, key) != 0) return "it belongs under [daemon]";
  if (std::ranges::count(kTunnelKeys, key) != 0) return "it belongs under [[tunnel]]";
  return {};
}

toml::table parse_toml(std::string_view text, const std::string& file) {
  // toml++ recurses once for each part of a dotted key, without a limit of its own.
  constexpr ptrdiff_t kMostDots = 1000;
  size_t number = 1;
  for (std::string_view rest = text; !rest.empty(); ++number) {
    const std::string_view line = take_until(rest, '\n');
    const std::string where = file + ":" + std::to_string(number);
    if (std::count(line.begin(), line.end(), '.') > kMostDots)
      throw Error(Failure::kUsage, where + ": over 1000 dots in a line");
    if (!is_utf8(line)) throw Error(Failure::kUsage, where + ": not UTF-8", "save the file as UTF-8");
  }
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    throw Error(
        Failure::kUsage,
        file + ":" + std::to_string(error.source().begin.line) + ": " + printable(error.description()),
        "the file is TOML: key = \"text\", in straight quotes");
  }
}

std::string text_of(const toml::node& value) {
  std::ostringstream text;
  text << toml::toml_formatter(value, toml::format_flags::allow_unicode_strings);
  return text.str();
}

SecretBytes decode(ByteView content, const std::string& file) {
  if (content.size() > kMaxConfigSize) {
    throw Error(Failure::kUsage, file + ": too large for a configuration (the limit is 1 MiB)",
                "a long list of peers belongs in a peers_file");
  }
  return decode_text(content, file);
}

void refuse_keys_of_other_modes(const Value& table, TunnelMode mode) {
  const auto only_for = [&](std::string_view key, std::initializer_list<TunnelMode> modes) {
    const auto value = table.find(key);
    if (!value || std::ranges::count(modes, mode) != 0) return;
    value->refuse(
        "is not for mode " + in_quotes(mode_name(mode)),
        "it is for " + joined(modes, ", ", [](TunnelMode other) { return in_quotes(mode_name(other)); }));
  };
  only_for("listen", {kClient, kServer, kRelay});
  only_for("expose", {kRelay});
  only_for("socks", {kRelay});
  only_for("ports", {kAgent});
  only_for("connect", {kClient, kServer, kAgent});
  only_for("relay", {kAgent});
  only_for("spare_connections", {kClient, kAgent});
  only_for("proxy", {kClient, kAgent});
  only_for("proxy_credentials", {kClient, kAgent});
  only_for("accept_proxy_from", {kServer, kRelay});
}

void parse_limits(const Value& table, TunnelConfig& config) {
  if (const auto value = table.find("max_connections"))
    config.max_connections = value->number(1, kMostConnections);
  if (const auto value = table.find("max_connections_per_peer"))
    config.max_connections_per_peer = value->number(0, kMostConnections);
  if (const auto value = table.find("max_handshakes"))
    config.max_handshakes = value->number(1, kMostConnections);
  if (config.mode == kAgent) config.spare_connections = kAgentSpares;
  if (const auto value = table.find("spare_connections"))
    config.spare_connections = value->number(config.mode == kAgent ? 1 : 0, kMostSpares);
}

void parse_timeouts(const Value& table, TunnelConfig& config) {
  using std::chrono::seconds;
  const auto above_zero = [](const Value& value) {
    if (value.duration().count() == 0) value.refuse("must be more than zero");
    return value.duration();
  };
  if (const auto value = table.find("handshake_timeout")) config.timeouts.handshake = above_zero(*value);
  if (const auto value = table.find("connect_timeout")) config.timeouts.connect = above_zero(*value);
  if (const auto value = table.find("idle_timeout")) config.timeouts.idle = value->duration();
  if (!config.initiates()) config.resume_timeout = kLongestResume;
  if (const auto value = table.find("resume_timeout")) config.resume_timeout = value->duration();

  uint16_t& heartbeat = config.timeouts.heartbeat_seconds;
  const auto written = table.find("heartbeat");
  if (written) {
    const auto milliseconds = written->duration().count();
    if (milliseconds % 1000 != 0 || milliseconds / 1000 > UINT16_MAX)
      written->refuse("must be whole seconds, at most 65535");
    heartbeat = static_cast<uint16_t>(milliseconds / 1000);
    if (heartbeat != 0) config.peer_timeout = kHeartbeatsPerTimeout * seconds(heartbeat);
  }
  if (const auto value = table.find("peer_timeout")) {
    config.peer_timeout = value->duration();
    const int64_t fitting = value->duration() / seconds(kHeartbeatsPerTimeout);
    if (!written) heartbeat = static_cast<uint16_t>(std::clamp<int64_t>(fitting, 1, heartbeat));
    if (heartbeat == 0) value->refuse("needs a heartbeat, without which a healthy peer is silent too");
    if (value->duration() <= seconds(heartbeat))
      value->refuse("must be longer than the heartbeat of " + std::to_string(heartbeat) + "s");
  }
}

void parse_socket_options(const Value& table, TunnelConfig& config) {
  if (const auto value = table.find("proxy_protocol")) {
    config.proxy_protocol = value->choice<ProxyProtocol>(kProxyNames);
    if (!config.has_target() && config.proxy_protocol != ProxyProtocol::kOff)
      value->refuse("is for servers only, and for agents");
  }
  if (const auto list = table.find("accept_proxy_from")) {
    for (const Value& value : list->list()) {
      const std::string text = value.text();
      config.accept_proxy_from.push_back(at(value.where(), [&] { return net::parse_network(text); }));
    }
  }
  if (const auto value = table.find("allow_remote_plaintext"))
    config.allow_remote_plaintext = value->boolean();
  if (const auto value = table.find("socket_group")) config.socket_group = {value->text(), value->where()};
  if (const auto value = table.find("socket_mode")) {
    // A bare 660 could be meant as octal or as decimal, so only text is taken.
    const auto mode = parse_integer<mode_t>(value->node().value_or(std::string()), 8);
    if (!mode || *mode > 0777) value->refuse("must be octal digits in quotes, such as \"0660\"");
    config.socket_mode = *mode;
  }
}

void parse_udp(const Value& table, TunnelConfig& config) {
  std::vector<Endpoint> plaintext = config.has_target() ? config.connect : std::vector<Endpoint>();
  for (const auto& listener : config.mode == kClient ? config.listen : config.expose)
    plaintext.push_back(listener.value);
  config.is_udp = std::ranges::any_of(plaintext, &Endpoint::is_udp);
  if (!config.is_udp) return;
  if (!std::ranges::all_of(plaintext, &Endpoint::is_udp))
    table.refuse("mixes UDP with streams",
                 "make a tunnel for each; they can share a port, each with its own service");
  for (const std::string_view key : {"resume_timeout", "proxy_protocol", "socks", "ports"}) {
    if (const auto value = table.find(key)) value->refuse("is not for a UDP tunnel");
  }
  config.resume_timeout = {};
  if (!table.find("idle_timeout")) config.timeouts.idle = kSourceTimeout;
}

class Parser {
 public:
  // An empty `path` stands for the command line.
  explicit Parser(const std::string& path) { enter(path); }

  Config parse(const toml::table& table, const Includer& includer) {
    const std::string file = file_;
    const Value root(table, "the file", file);
    root.allow_only(kTopKeys, advise_on_table);
    Config config;
    const auto daemon = root.find("daemon");
    if (daemon) config.daemon = parse_daemon(*daemon);
    parse_tunnels(root);
    if (const auto patterns = daemon ? daemon->find("include") : std::nullopt) include(*patterns, includer);
    // A file caught while it is being rewritten must not pass for one that removes every tunnel.
    if (tunnels_.empty()) throw Error(Failure::kUsage, file + ": there is no [[tunnel]]");
    std::ranges::move(tunnels_, std::back_inserter(config.tunnels));
    return config;
  }

  std::optional<Endpoint> control_in(std::string_view text) const try {
    const toml::table table = parse_toml(text, file_);
    const toml::node* node =
        table.contains("daemon") ? table["daemon"]["control"].node() : table.get("control");
    if (node == nullptr) return std::nullopt;
    return addresses_.control(Value(*node, "control", file_));
  } catch (const Error&) {
    return std::nullopt;
  }

 private:
  // Returns false if that file has been entered before.
  bool enter(const std::string& path) {
    file_ = path.empty() ? std::string(kCommandLine) : printable(path);
    directory_ = directory_of(path);
    addresses_.set_directory(directory_);
    return entered_.insert(std::filesystem::path(path).lexically_normal()).second;
  }

  void include(const Value& patterns, const Includer& includer) {
    const std::string directory = directory_;
    for (const Value& value : patterns.list()) {
      const std::string pattern = value.text();
      if (pattern.empty()) value.refuse("needs a file's name, or a pattern such as \"conf.d/*.toml\"");
      if (!includer) continue;
      for (const auto& [path, content] : at(value.where(), [&] { return includer(directory, pattern); })) {
        if (!enter(path)) continue;
        const toml::table table = parse_toml(as_text(decode(content, file_)), file_);
        const Value root(table, "the file", file_);
        root.allow_only(kTopKeys, advise_on_table);
        if (const auto daemon = root.find("daemon")) daemon->refuse("cannot be set in an included file");
        parse_tunnels(root);
      }
    }
  }

  void parse_tunnels(const Value& root) {
    const auto tunnels = root.find("tunnel");
    if (!tunnels) return;
    if (!tunnels->node().is_array()) tunnels->refuse("needs double brackets: [[tunnel]]");
    for (const Value& value : tunnels->list()) parse_tunnel(value, tunnels_.emplace_back());
  }

  DaemonConfig parse_daemon(const Value& table) {
    table.allow_only(kDaemonKeys, advise_on_table);
    DaemonConfig config;
    if (const auto value = table.find("threads")) config.threads = value->number(0, kMostThreads);
    if (const auto value = table.find("control"))
      config.control = addresses_.claim(*value, addresses_.control(*value));
    if (const auto value = table.find("metrics"))
      config.metrics = addresses_.claim(*value, addresses_.listener(*value));
    if (const auto value = table.find("metrics_by_peer")) config.metrics_by_peer = value->boolean();
    if (const auto value = table.find("drain_timeout")) config.drain_timeout = value->duration();
    if (const auto value = table.find("log_level")) config.log_level = value->choice<Level>(kLevelNames);
    if (const auto value = table.find("log_format"))
      config.log_format = value->choice<LogFormat>(kLogFormatNames);
    if (const auto value = table.find("log_connections")) config.log_connections = value->boolean();
    if (const auto value = table.find("watch")) config.watch = value->boolean();
    return config;
  }

  void parse_tunnel(const Value& table, TunnelConfig& config) {
    table.allow_only(kTunnelKeys, advise_on_table);
    config.where = table.where();
    const Value name = table.require("name");
    config.name = name.text();
    if (config.name.empty() || config.name.size() > kLongestName) name.refuse("must have 1 to 255 bytes");
    if (const auto [first, is_new] = names_.try_emplace(config.name, config.where); !is_new)
      name.refuse(in_quotes(config.name) + " is already used at " + first->second);
    config.mode = table.require("mode").choice<TunnelMode>(kModeNames);
    refuse_keys_of_other_modes(table, config.mode);
    parse_keys(table, config);
    parse_limits(table, config);
    parse_timeouts(table, config);
    parse_socket_options(table, config);
    if (config.mode != kAgent)
      config.listen = listeners(table.require("listen"), config, config.mode == kClient);
    if (const auto list = table.find("socks")) config.socks = listeners(*list, config, true);
    if (config.mode == kRelay && (table.find("expose") || config.socks.empty()))
      config.expose = listeners(table.require("expose"), config, true);
    if (const auto ports = table.find("ports")) parse_ports(*ports, config);
    if (config.mode != kRelay && (table.find("connect") || config.ports.empty()))
      config.connect = addresses_.destinations(table.require("connect"), config.listen, config.has_target());
    if (config.mode == kAgent) config.relays = addresses_.destinations(table.require("relay"), {});
    parse_udp(table, config);
    parse_proxy(table, config);
    for (const std::string_view key : kTunnelKeys) {
      if (const auto value = table.find(key))
        config.hashes.emplace_back(key, std::hash<std::string>()(text_of(value->node())));
    }
  }

  void parse_ports(const Value& table, TunnelConfig& config) const {
    const std::string hint = "for example, ports = { 22 = \"127.0.0.1:22\" }";
    if (!table.node().is_table() || table.entries().empty()) table.refuse("must be a table of ports", hint);
    for (const auto& [key, targets] : table.entries()) {
      const uint16_t port = parse_integer<uint16_t>(key).value_or(0);
      if (port == 0 || key != std::to_string(port))
        targets.refuse("has " + in_quotes(key) + ", which is not a port from 1 to 65535", hint);
      config.ports[port] = addresses_.destinations(targets, {});
    }
  }

  void parse_proxy(const Value& table, TunnelConfig& config) const {
    if (const auto value = table.find("proxy")) {
      const std::string url = value->text();
      at(value->where(), [&] {
        config.proxy = net::parse_proxy(url);
        for (Endpoint& endpoint : config.mode == kAgent ? config.relays : config.connect)
          endpoint = net::behind_proxy(endpoint);
      });
    }
    if (const auto value = table.find("proxy_credentials")) {
      if (!config.proxy) value->refuse("needs a proxy");
      if (!config.proxy->credentials.empty()) value->refuse("is given in the proxy's URL too");
      at(value->where(), [&] { net::refuse_password_as_name(value->text()); });
      config.proxy_credentials = file_name(*value);
    }
  }

  std::vector<Located<Endpoint>> listeners(const Value& list, const TunnelConfig& config, bool plaintext) {
    std::vector<Located<Endpoint>> found;
    for (const Value& value : list.list()) {
      const Endpoint added = addresses_.listener(value, plaintext);
      if (plaintext && !config.allow_remote_plaintext && added.kind == Endpoint::Kind::kIp &&
          !added.address.is_local()) {
        value.refuse("on " + added.text() + " would let other machines use this tunnel, in plaintext",
                     "listen on 127.0.0.1 or a Unix socket, or set allow_remote_plaintext = true");
      }
      found.push_back(addresses_.claim(value, added, plaintext ? nullptr : &config));
    }
    if (found.empty()) list.refuse("needs at least one address");
    return found;
  }

  void parse_keys(const Value& table, TunnelConfig& config) const {
    const Value keys = table.require("keys");
    for (const Value& value : keys.list()) config.keys.push_back(file_name(value));
    if (config.keys.empty()) keys.refuse("needs at least one file", "make one with gcmcrypt keygen");
    if (const auto value = table.find("peers_file")) config.peers_file = file_name(*value);
    if (const auto list = table.find("peers")) {
      auto& peers = config.peers.emplace();
      for (const Value& value : list->list()) peers.push_back(keys::parse_peer(value.text(), value.where()));
    }
    if (const auto value = table.find("service")) config.service = value->text();
    if (const auto value = table.find("post_quantum"))
      config.post_quantum = value->choice<PostQuantum>(kPostQuantumNames);
  }

  Located<std::string> file_name(const Value& value) const {
    constexpr size_t kShortestKey = 60;
    const std::string name = value.text();
    if (name.empty()) value.refuse("needs a file's name");
    if (keys::has_key_prefix(name) && name.size() >= kShortestKey)
      value.refuse("takes the name of a file, not a key itself");
    const bool as_given = name.starts_with('/') || name.starts_with(kCredentialPrefix);
    return {as_given ? name : join_path(directory_, name), value.where()};
  }

  std::string file_;
  std::string directory_;
  std::set<std::string> entered_;
  std::map<std::string, std::string> names_;  // of the tunnels, and where each is
  Addresses addresses_;
  std::deque<TunnelConfig> tunnels_;  // which stay in place, for the claims that point to them
};

// The values of an assignment: those of a list, or just one.
toml::array values_of(const Assignment& assignment) {
  if (!assignment.typed) return toml::array{assignment.value};
  try {
    const toml::table table = parse_toml("value = " + assignment.value, "");
    toml::array values;
    if (table.size() == 1 && table["value"].is_array()) return *table["value"].as_array();
    if (table.size() == 1) values.push_back(*table.get("value"));
    return values.empty() ? toml::array{assignment.value} : values;
  } catch (const Error&) {
    return toml::array{assignment.value};
  }
}

// The daemon's, and the tunnel's.
std::pair<toml::table, toml::table> tables_of(const std::vector<Assignment>& assignments) {
  std::map<std::string, toml::array> lists;
  for (const Assignment& assignment : assignments) {
    toml::array& list = lists[assignment.key];
    for (const toml::node& value : values_of(assignment)) list.push_back(value);
  }
  lists.try_emplace("name", lists.contains("mode") ? lists["mode"] : toml::array{"unnamed"});
  toml::table daemon;
  toml::table tunnel;
  for (const auto& [key, list] : lists) {
    const toml::node& value = list.size() == 1 ? list.front() : list;
    // A misspelt key goes to the table that can suggest the right one.
    const bool is_daemons = std::ranges::count(kTunnelKeys, key) == 0 && nearest_key(key, kDaemonKeys);
    (is_daemons ? daemon : tunnel).insert(key, value);
  }
  return {daemon, tunnel};
}

}  // namespace

Config parse_config(ByteView content, const std::string& path, const Includer& includer) {
  const std::string file = printable(path);
  return Parser(path).parse(parse_toml(as_text(decode(content, file)), file), includer);
}

Config parse_config(const std::vector<Assignment>& assignments, const Includer& includer) {
  const auto [daemon, tunnel] = tables_of(assignments);
  return Parser("").parse(toml::table{{"daemon", daemon}, {"tunnel", toml::array{tunnel}}}, includer);
}

std::string format_tunnel(const std::vector<Assignment>& assignments) {
  const auto [daemon, tunnel] = tables_of(assignments);
  // So that a mistake is blamed on the command line.
  parse_config(assignments);
  if (!daemon.empty())
    throw Error(Failure::kUsage,
                std::string(daemon.begin()->first.str()) + " belongs under [daemon] in the main file");
  std::string text = "[[tunnel]]\n";
  for (const std::string_view key : kTunnelKeys) {
    if (const toml::node* value = tunnel.get(key)) text.append(key).append(" = " + text_of(*value) + "\n");
  }
  return text;
}

std::string toml_string(const std::string& text) { return text_of(toml::value(text)); }

bool has_include(ByteView content, const std::string& path) {
  const std::string file = printable(path);
  return static_cast<bool>(parse_toml(as_text(decode(content, file)), file)["daemon"]["include"]);
}

std::optional<Endpoint> find_control(ByteView content, const std::string& path) {
  const SecretBytes decoded = decode_text(content).value_or(SecretBytes());
  const Parser parser(path);
  std::string_view text = as_text(decoded);
  std::optional<Endpoint> found = parser.control_in(text);
  while (!found && !text.empty()) {
    const std::string_view line = trim(take_until(text, '\n'));
    if (line.find("control") != std::string_view::npos) found = parser.control_in(line);
  }
  return found;
}

}  // namespace gcmcrypt::daemon
