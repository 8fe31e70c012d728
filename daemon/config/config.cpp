#include "daemon/config/config.h"

#include "base/path.h"
#include "daemon/config/toml_reader.h"
#include "keys/key_text.h"

namespace gcmcrypt::daemon {
namespace {

using net::Endpoint;
using Kind = Endpoint::Kind;
using tunnel::Role;

constexpr auto kTopKeys = std::to_array<std::string_view>({"daemon", "tunnel"});
constexpr auto kDaemonKeys =
    std::to_array<std::string_view>({"threads", "control", "metrics", "drain_timeout", "log_level"});
constexpr auto kTunnelKeys = std::to_array<std::string_view>(
    {"name", "mode", "listen", "connect", "keys", "peers", "peers_file", "service", "max_connections",
     "max_handshakes", "handshake_timeout", "connect_timeout", "heartbeat", "idle_timeout", "proxy_protocol",
     "allow_remote_plaintext", "socket_mode", "socket_group"});
constexpr auto kProxyNames = std::to_array<std::string_view>({"off", "peer", "open"});

constexpr unsigned kMostThreads = 1024;
constexpr unsigned kMostConnections = 100'000'000;
constexpr size_t kMostListeners = 4096;
constexpr size_t kLongestName = 255;

std::string advise_on_table(std::string_view key) {
  if (std::count(kDaemonKeys.begin(), kDaemonKeys.end(), key) != 0) return "it belongs under [daemon]";
  if (std::count(kTunnelKeys.begin(), kTunnelKeys.end(), key) != 0) return "it belongs under [[tunnel]]";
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

SecretBytes decode(ByteView content, const std::string& file) {
  if (content.size() > kMaxConfigSize) {
    throw Error(Failure::kUsage, file + ": too large for a configuration (the limit is 1 MiB)",
                "a long list of peers belongs in a peers_file");
  }
  auto text = decode_text(content);
  if (!text) throw Error(Failure::kUsage, file + ": broken UTF-16", "save the file as UTF-8");
  return std::move(*text);
}

// Two sockets that could not both be bound.
bool overlap(const Endpoint& a, const Endpoint& b) {
  if (a.kind != Kind::kIp || b.kind != Kind::kIp) return a == b;
  return a.port == b.port && a.address.family() == b.address.family() &&
         (a == b || a.address.is_wildcard() || b.address.is_wildcard());
}

// The one name that is known without a lookup.
Endpoint resolve_localhost(const Endpoint& endpoint) {
  if (endpoint.kind != Kind::kHost || endpoint.name != "localhost") return endpoint;
  return net::parse_endpoint("127.0.0.1:" + std::to_string(endpoint.port));
}

// Each connection would then make another, up to the limit.
bool leads_to(const Endpoint& connect, const Endpoint& listen) {
  return connect == listen ||
         (connect.address.is_local() && listen.address.is_wildcard() && overlap(connect, listen));
}

class Parser {
 public:
  explicit Parser(const std::string& path) : file_(printable(path)), directory_(directory_of(path)) {}

  Config parse(ByteView content) {
    const toml::table table = parse_toml(as_text(decode(content, file_)), file_);
    const Value root(table, "the file", file_);
    root.allow_only(kTopKeys, advise_on_table);
    Config config;
    if (const auto value = root.find("daemon")) config.daemon = parse_daemon(*value);
    if (const auto tunnels = root.find("tunnel")) {
      if (!tunnels->node().is_array()) tunnels->refuse("needs double brackets: [[tunnel]]");
      for (const Value& value : tunnels->list())
        config.tunnels.push_back(parse_tunnel(value, config.tunnels));
    }
    // A file caught while it is being rewritten must not pass for one that removes every tunnel.
    if (config.tunnels.empty()) throw Error(Failure::kUsage, file_ + ": there is no [[tunnel]]");
    return config;
  }

  std::optional<Endpoint> control_in(std::string_view text) const try {
    const toml::table table = parse_toml(text, file_);
    const toml::node* node =
        table.contains("daemon") ? table["daemon"]["control"].node() : table.get("control");
    if (node == nullptr) return std::nullopt;
    return control(Value(*node, "control", file_));
  } catch (const Error&) {
    return std::nullopt;
  }

 private:
  DaemonConfig parse_daemon(const Value& table) {
    table.allow_only(kDaemonKeys, advise_on_table);
    DaemonConfig config;
    if (const auto value = table.find("threads")) config.threads = value->number(0, kMostThreads);
    if (const auto value = table.find("control")) config.control = claim(*value, control(*value));
    if (const auto value = table.find("metrics")) config.metrics = listener(*value);
    if (const auto value = table.find("drain_timeout")) config.drain_timeout = value->duration();
    if (const auto value = table.find("log_level")) config.log_level = value->choice<Level>(kLevelNames);
    return config;
  }

  TunnelConfig parse_tunnel(const Value& table, const std::vector<TunnelConfig>& earlier) {
    table.allow_only(kTunnelKeys, advise_on_table);
    TunnelConfig config;
    config.where = table.where();
    const Value name = table.require("name");
    config.name = name.text();
    if (config.name.empty() || config.name.size() > kLongestName) name.refuse("must have 1 to 255 bytes");
    for (const TunnelConfig& other : earlier) {
      if (other.name == config.name)
        name.refuse(in_quotes(config.name) + " is already used at " + other.where);
    }
    config.role = table.require("mode").choice<Role>(kRoleNames);
    parse_addresses(table, config);
    parse_keys(table, config);
    parse_limits(table, config);
    if (const auto value = table.find("proxy_protocol")) {
      config.proxy_protocol = value->choice<ProxyProtocol>(kProxyNames);
      if (config.role == Role::kClient && config.proxy_protocol != ProxyProtocol::kOff)
        value->refuse("is for servers only");
    }
    return config;
  }

  void parse_addresses(const Value& table, TunnelConfig& config) {
    if (const auto value = table.find("allow_remote_plaintext"))
      config.allow_remote_plaintext = value->boolean();
    const Value connect = table.require("connect");
    config.connect = endpoint(connect);
    if (config.connect.kind == Kind::kSystemd) connect.refuse("cannot be a socket from systemd");

    const Value listen = table.require("listen");
    for (const Value& value : listen.list()) {
      const Endpoint& added = config.listen.emplace_back(listener(value)).value;
      if (leads_to(resolve_localhost(config.connect), added)) connect.refuse("is this tunnel's own listener");
      if (config.role == Role::kClient && !config.allow_remote_plaintext && added.kind == Kind::kIp &&
          !added.address.is_local()) {
        value.refuse("on " + added.text() + " would let other machines use this tunnel, in plaintext",
                     "listen on 127.0.0.1 or a Unix socket, or set allow_remote_plaintext = true");
      }
    }
    if (config.listen.empty()) listen.refuse("needs at least one address");
    if (const auto value = table.find("socket_mode")) config.socket_mode = socket_mode(*value);
    if (const auto value = table.find("socket_group")) config.socket_group = {value->text(), value->where()};
  }

  void parse_keys(const Value& table, TunnelConfig& config) const {
    const Value keys = table.require("keys");
    for (const Value& value : keys.list()) config.keys.push_back(file_name(value));
    if (config.keys.empty()) keys.refuse("needs at least one file", "make one with gcmcrypt keygen");
    if (const auto value = table.find("peers_file")) config.peers_file = file_name(*value);
    if (const auto list = table.find("peers")) {
      auto& peers = config.peers.emplace();
      for (const Value& value : list->list()) {
        const std::string text(trim(value.text()));
        const std::string key = text.substr(0, text.find_first_of(" \t"));
        peers.push_back(
            {keys::parse_public_key(key, value.where()), std::string(trim(text.substr(key.size())))});
      }
    }
    if (const auto value = table.find("service")) config.service = value->text();
  }

  static void parse_limits(const Value& table, TunnelConfig& config) {
    const auto above_zero = [](const Value& value) {
      if (value.duration().count() == 0) value.refuse("must be more than zero");
      return value.duration();
    };
    if (const auto value = table.find("max_connections"))
      config.max_connections = value->number(1, kMostConnections);
    if (const auto value = table.find("max_handshakes"))
      config.max_handshakes = value->number(1, kMostConnections);
    if (const auto value = table.find("handshake_timeout")) config.timeouts.handshake = above_zero(*value);
    if (const auto value = table.find("connect_timeout")) config.timeouts.connect = above_zero(*value);
    if (const auto value = table.find("idle_timeout")) config.timeouts.idle = value->duration();
    if (const auto value = table.find("heartbeat")) {
      const auto milliseconds = value->duration().count();
      if (milliseconds % 1000 != 0 || milliseconds / 1000 > UINT16_MAX)
        value->refuse("must be whole seconds, at most 65535");
      config.timeouts.heartbeat_seconds = static_cast<uint16_t>(milliseconds / 1000);
    }
  }

  // A bare 660 could be meant as octal or as decimal, so only text is taken.
  static mode_t socket_mode(const Value& value) {
    const auto mode = parse_integer<mode_t>(value.node().value_or(std::string()), 8);
    if (mode && *mode <= 0777) return *mode;
    value.refuse("must be octal digits in quotes, such as \"0660\"");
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

  Endpoint endpoint(const Value& value) const {
    if (value.node().is_integer())
      value.refuse("needs a host and a port in quotes, such as \"127.0.0.1:7000\"");
    const std::string text = value.text();
    return at(value.where(), [&] { return net::parse_endpoint(text, directory_); });
  }

  Endpoint control(const Value& value) const {
    const std::string text = value.text();
    return at(value.where(), [&] {
      return net::parse_endpoint(text.starts_with("unix:") ? text : "unix:" + text, directory_);
    });
  }

  Located<Endpoint> listener(const Value& value) {
    const Endpoint found = resolve_localhost(endpoint(value));
    if (found.kind == Kind::kHost)
      value.refuse("needs an IP address, not a host name",
                   "0.0.0.0 is every IPv4 address, and [::] every IPv6 one");
    return claim(value, found);
  }

  Located<Endpoint> claim(const Value& value, const Endpoint& wanted) {
    if (claimed_.size() == kMostListeners) value.refuse("is one more than the 4096 listeners allowed");
    for (const auto& other : claimed_) {
      if (overlap(other.value, wanted)) value.refuse("on " + wanted.text() + " clashes with " + other.where);
    }
    return claimed_.emplace_back(Located<Endpoint>{wanted, value.where()});
  }

  std::string file_;
  std::string directory_;
  std::vector<Located<Endpoint>> claimed_;
};

}  // namespace

Config parse_config(ByteView content, const std::string& path) { return Parser(path).parse(content); }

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
