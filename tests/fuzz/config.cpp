// The daemon's configuration. The input is the file. It is only parsed: nothing that it names is opened.
#include "daemon/config/config.h"

#include <map>
#include <set>

#include "support.h"

namespace gcmcrypt::fuzz {
namespace {

using Kind = net::Endpoint::Kind;

const std::string kPath = "/nowhere/d.toml";

void check_addresses(const daemon::TunnelConfig& tunnel) {
  using enum daemon::TunnelMode;
  require(tunnel.listen.empty() == (tunnel.mode == kAgent) &&
              tunnel.relays.empty() == (tunnel.mode != kAgent) &&
              (tunnel.connect.empty() && tunnel.ports.empty()) == (tunnel.mode == kRelay) &&
              (tunnel.expose.empty() && tunnel.socks.empty()) == (tunnel.mode != kRelay),
          "a tunnel has the addresses of its mode, and no others");
  for (const auto& list : {tunnel.connect, tunnel.relays}) {
    for (const net::Endpoint& destination : list) {
      require(destination.kind != Kind::kSystemd, "the target is an address");
      require_safe_to_show(destination.text());
    }
  }
  for (const auto& [listener, where] : tunnel.listen)
    require(std::ranges::count(tunnel.connect, listener) == 0, "a tunnel does not lead to itself");
  require(!tunnel.ports.contains(0), "no port stands for none");
  auto plaintext = tunnel.mode == kClient ? tunnel.listen : tunnel.expose;
  plaintext.insert(plaintext.end(), tunnel.socks.begin(), tunnel.socks.end());
  for (const auto& [listener, where] : plaintext) {
    const bool is_remote = listener.kind == Kind::kIp && !listener.address.is_local();
    require(!is_remote || tunnel.allow_remote_plaintext, "plaintext stays on this machine");
  }
}

void check_tunnel(const daemon::TunnelConfig& tunnel) {
  require(!tunnel.name.empty() && !tunnel.keys.empty(), "a tunnel is complete");
  require(tunnel.max_connections > 0 && tunnel.max_handshakes > 0 && tunnel.socket_mode <= 0777 &&
              tunnel.timeouts.handshake.count() > 0 && tunnel.timeouts.connect.count() > 0 &&
              tunnel.timeouts.idle.count() >= 0 && tunnel.spare_connections <= 1024,
          "limits are within their ranges");
  require(tunnel.relays.empty() || tunnel.spare_connections > 0, "an agent keeps a spare");
  require(tunnel.has_target() || tunnel.proxy_protocol == daemon::ProxyProtocol::kOff,
          "PROXY is for targets");
  check_addresses(tunnel);
  for (const auto& [file, where] : tunnel.keys) {
    require(file.starts_with('/') || file.starts_with(daemon::kCredentialPrefix), "a path is absolute");
    require(file.find('\0') == file.npos, "the system sees all of a path");
  }
}

// Gives the listeners, or nothing if the file is refused.
std::optional<std::vector<net::Endpoint>> listeners_in(ByteView content) {
  const std::optional<net::Endpoint> control = daemon::find_control(content, kPath);
  daemon::Config config;
  if (const auto error =
          failure_of({Failure::kUsage}, [&] { config = daemon::parse_config(content, kPath); })) {
    require(std::string_view(error->what()).starts_with(kPath + ":"), "an error names the file");
    return std::nullopt;
  }

  require(!config.tunnels.empty(), "a file without tunnels is refused");
  require(config.daemon.control ? control == config.daemon.control->value : !control,
          "the daemon and its commands agree on the control socket");
  std::set<std::string> names;
  std::vector<net::Endpoint> listeners;
  for (const auto& own : {config.daemon.control, config.daemon.metrics}) {
    if (own) listeners.push_back(own->value);
  }
  std::map<std::string, std::set<std::string>> services;  // by the address of servers and relays
  for (const daemon::TunnelConfig& tunnel : config.tunnels) {
    check_tunnel(tunnel);
    require(names.insert(tunnel.name).second, "tunnels have names of their own");
    for (const auto& listener : tunnel.expose) listeners.push_back(listener.value);
    for (const auto& listener : tunnel.socks) listeners.push_back(listener.value);
    for (const auto& [listener, where] : tunnel.listen) {
      auto& sharers =
          services[(tunnel.initiates() ? "client " : "") + listener.name + '\0' + listener.text()];
      if (sharers.empty() || tunnel.initiates()) listeners.push_back(listener);
      require(sharers.insert(tunnel.service).second, "tunnels on one address differ in service");
    }
  }
  for (const net::Endpoint& listener : listeners) {
    require(listener.kind != Kind::kHost && std::ranges::count(listeners, listener) == 1,
            "each listener has an address of its own");
    require_safe_to_show(listener.text());
  }
  return listeners;
}

}  // namespace

void check_config(ByteView input) {
  const auto listeners = listeners_in(input);
  if (!listeners || !std::ranges::all_of(input, [](uint8_t byte) { return byte != 0 && byte < 0x80; }))
    return;
  require(listeners_in(to_utf16(as_text(input), input.size() % 2 != 0)) == listeners,
          "UTF-16 reads the same");
}

}  // namespace gcmcrypt::fuzz
