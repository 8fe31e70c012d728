#include "net/endpoint.h"

#include <net/if.h>
#include <netinet/in.h>

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/path.h"
#include "base/text.h"

namespace gcmcrypt::net {
namespace {

[[noreturn]] void refuse(std::string_view text, const std::string& cause) {
  throw Error(Failure::kUsage, "bad address \"" + printable(text) + "\": " + cause,
              "write it like 127.0.0.1:7000, [::1]:7000, host.example:7000 or unix:/path");
}

bool is_host_name(std::string_view host) {
  constexpr size_t kLongestName = 254;
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_';
  };
  // Digits and dots alone are a mistyped address, which a resolver might read in its own way.
  return host.size() <= kLongestName && std::all_of(host.begin(), host.end(), allowed) &&
         host.find_first_not_of("0123456789.") != std::string_view::npos;
}

Endpoint parse_path(std::string_view text, std::string path, const std::string& directory) {
  if (path.empty()) refuse(text, "the path is missing");
  if (path[0] == '@') refuse(text, "abstract sockets have no permissions, and are not supported");
  if (path[0] != '/' && !directory.empty()) path = join_path(directory, path);
  const auto address = Address::of_path(path);
  if (!address) refuse("unix:" + path, "a socket's path has at most 107 bytes");
  return {.kind = Endpoint::Kind::kUnix, .name = path, .address = *address};
}

uint16_t parse_port(std::string_view text, std::string_view digits) {
  const uint16_t port = parse_integer<uint16_t>(digits).value_or(0);
  if (port == 0) refuse(text, "the port must be a number from 1 to 65535");
  return port;
}

// A link-local address whose zone is an interface's name, which need not exist yet.
std::optional<Endpoint> parse_named_zone(std::string_view host, uint16_t port) {
  const auto address = Address::numeric(std::string(take_until(host, '%')), port);
  if (!address || address->family() != AF_INET6 ||
      !IN6_IS_ADDR_LINKLOCAL(&address->as<sockaddr_in6>().sin6_addr))
    return std::nullopt;
  if (host.size() >= IF_NAMESIZE || host.find_first_not_of("0123456789") == std::string_view::npos ||
      host.find_first_of("/: ") != std::string_view::npos || printable(host) != host)
    return std::nullopt;
  return Endpoint{.name = std::string(host), .port = port, .address = *address};
}

// "udp:53" is a host's name and a port.
bool names_udp(std::string_view text) {
  return text.starts_with("udp:") && text.find(':', 4) != std::string_view::npos &&
         !text.starts_with("udp://");
}

}  // namespace

std::string Endpoint::text() const {
  if (is_udp) return "udp:" + Endpoint{kind, name, port, address}.text();
  if (kind == Kind::kHost) return name + ":" + std::to_string(port);
  if (kind == Kind::kSystemd) return "systemd:" + printable(name);
  std::string text = address.text();
  return has_named_zone() ? text.insert(text.find(']'), "%" + name) : text;
}

Address Endpoint::current_address() const {
  if (!has_named_zone()) return address;
  auto scoped = address.as<sockaddr_in6>();
  scoped.sin6_scope_id = if_nametoindex(name.c_str());
  if (scoped.sin6_scope_id == 0) throw Error(Failure::kSystem, text() + ": there is no interface " + name);
  return {reinterpret_cast<const sockaddr*>(&scoped), sizeof scoped};
}

Endpoint parse_endpoint(std::string_view text, const std::string& directory) {
  text = trim(text);
  if (text.find('\0') != std::string_view::npos) refuse(text, "it holds a zero byte");
  if (names_udp(text)) refuse(text, "only the plaintext side of a daemon's tunnel can be UDP");
  if (text.starts_with("unix:")) return parse_path(text, std::string(text.substr(5)), directory);
  if (text.starts_with("systemd:")) {
    if (text.size() == 8) refuse(text, "the socket's name is missing");
    return {.kind = Endpoint::Kind::kSystemd, .name = std::string(text.substr(8))};
  }
  if (text.starts_with('/')) refuse(text, "a Unix socket needs \"unix:\" before its path");
  if (text.find("://") != std::string_view::npos) refuse(text, "it is a URL; leave out the scheme");

  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || text.ends_with(']')) refuse(text, "it needs both a host and a port");
  const uint16_t port = parse_port(text, text.substr(colon + 1));
  std::string host(text.substr(0, colon));
  if (host.empty()) refuse(text, "the host is missing");
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) {
    host = host.substr(1, host.size() - 2);
  } else if (host.find(':') != std::string::npos) {
    refuse(text, "an IPv6 address needs brackets");
  }
  if (const auto zoned = parse_named_zone(host, port)) return *zoned;
  if (const auto address = Address::numeric(host, port)) return {.port = port, .address = *address};
  if (bracketed || !is_host_name(host)) refuse(text, "that is neither an IP address nor a host name");
  // A host name goes into logs as it is, and to a name server.
  if (printable(host) != host) refuse(text, "a secret key stands where the host belongs");
  return {.kind = Endpoint::Kind::kHost, .name = host, .port = port};
}

Endpoint parse_any_endpoint(std::string_view text, const std::string& directory) {
  text = trim(text);
  if (!names_udp(text)) return parse_endpoint(text, directory);
  Endpoint endpoint = parse_endpoint(text.substr(4));
  if (endpoint.kind == Endpoint::Kind::kUnix) refuse(text, "UDP needs a host and a port");
  endpoint.is_udp = true;
  return endpoint;
}

}  // namespace gcmcrypt::net
