#include "daemon/config/addresses.h"

#include "daemon/config/toml_reader.h"

namespace gcmcrypt::daemon {
namespace {

using net::Endpoint;

constexpr size_t kMostListeners = 4096;
constexpr size_t kMostDestinations = 64;

// Two sockets that could not both be bound.
bool overlap(const Endpoint& a, const Endpoint& b) {
  if (a.kind != Endpoint::Kind::kIp || b.kind != Endpoint::Kind::kIp) return a == b;
  return a.port == b.port && a.is_udp == b.is_udp && a.address.family() == b.address.family() &&
         (a == b || a.address.is_wildcard() || b.address.is_wildcard());
}

// The one name that is known without a lookup.
Endpoint resolve_localhost(const Endpoint& endpoint) {
  if (endpoint.kind != Endpoint::Kind::kHost || endpoint.name != "localhost") return endpoint;
  return net::parse_any_endpoint((endpoint.is_udp ? "udp:127.0.0.1:" : "127.0.0.1:") +
                                 std::to_string(endpoint.port));
}

// Each connection would then make another, up to the limit.
bool leads_to(const Endpoint& connect, const Endpoint& listen) {
  return connect == listen ||
         (connect.address.is_local() && listen.address.is_wildcard() && overlap(connect, listen));
}

// These apply before a handshake has shown which tunnel it is for. Empty if the two agree on them all.
std::string_view first_difference(const TunnelConfig& a, const TunnelConfig& b) {
  const auto group = [](const TunnelConfig& config) {
    return config.socket_group ? config.socket_group->value : "";
  };
  if (a.max_handshakes != b.max_handshakes) return "max_handshakes";
  if (a.timeouts.handshake != b.timeouts.handshake) return "handshake_timeout";
  if (!std::ranges::is_permutation(a.accept_proxy_from, b.accept_proxy_from)) return "accept_proxy_from";
  if (a.socket_mode != b.socket_mode) return "socket_mode";
  return group(a) != group(b) ? "socket_group" : "";
}

}  // namespace

Endpoint Addresses::endpoint(const Value& value, const std::string& text, bool may_be_udp) const {
  return at(value.where(),
            [&] { return (may_be_udp ? net::parse_any_endpoint : net::parse_endpoint)(text, directory_); });
}

Endpoint Addresses::endpoint(const Value& value, bool may_be_udp) const {
  if (value.node().is_integer())
    value.refuse("needs a host and a port in quotes, such as \"127.0.0.1:7000\"");
  return endpoint(value, value.text(), may_be_udp);
}

Endpoint Addresses::control(const Value& value) const {
  const std::string text = value.text();
  return endpoint(value, text.starts_with("unix:") ? text : "unix:" + text);
}

Endpoint Addresses::listener(const Value& value, bool may_be_udp) const {
  Endpoint found = resolve_localhost(endpoint(value, may_be_udp));
  if (found.kind == Endpoint::Kind::kHost)
    value.refuse("needs an IP address, not a host name",
                 "0.0.0.0 is every IPv4 address, and [::] every IPv6 one");
  return found;
}

std::vector<Endpoint> Addresses::destinations(const Value& list, const std::vector<Located<Endpoint>>& own,
                                              bool may_be_udp) const {
  std::vector<Endpoint> found;
  for (const Value& value : list.list()) {
    const Endpoint added = endpoint(value, may_be_udp);
    if (added.kind == Endpoint::Kind::kSystemd) value.refuse("cannot be a socket from systemd");
    if (std::ranges::count(found, added) != 0) value.refuse("has " + added.text() + " twice");
    if (found.size() == kMostDestinations) value.refuse("has more than 64 addresses");
    for (const auto& listen : own) {
      if (leads_to(resolve_localhost(added), listen.value)) value.refuse("is this tunnel's own listener");
    }
    found.push_back(added);
  }
  if (found.empty()) list.refuse("needs at least one address");
  return found;
}

Located<Endpoint> Addresses::claim(const Value& value, const Endpoint& wanted, const TunnelConfig* sharer) {
  if (++listeners_ > kMostListeners) value.refuse("is one more than the 4096 listeners allowed");
  const auto [entry, is_new] =
      claims_.try_emplace(exact_text(wanted), Claim{{wanted, value.where()}, sharer});
  Claim* first = &entry->second;
  // A wildcard is alone on its port, so only the first there can overlap a new address.
  if (is_new && wanted.kind == Endpoint::Kind::kIp)
    first = first_on_port_.try_emplace({wanted.address.family(), wanted.is_udp, wanted.port}, first)
                .first->second;
  if (is_new && (first == &entry->second || !overlap(first->address.value, wanted))) {
    if (sharer != nullptr) entry->second.services[sharer->service] = value.where();
    return entry->second.address;
  }

  const auto clash = [&](const std::string& where) {
    return "on " + wanted.text() + " clashes with " + where;
  };
  if (sharer == nullptr || first->sharer == nullptr || sharer == first->sharer)
    value.refuse(clash(first->address.where));
  const auto [service, is_free] = first->services.try_emplace(sharer->service, value.where());
  if (is_new || !is_free) {
    value.refuse(clash(is_new ? first->address.where : service->second),
                 "to share a port, give both tunnels the same address, and each its own service");
  }
  if (const auto key = first_difference(*sharer, *first->sharer); !key.empty()) {
    value.refuse("on " + wanted.text() + " is shared with " + first->address.where +
                 ", so the two must agree on " + std::string(key));
  }
  return {wanted, value.where()};
}

}  // namespace gcmcrypt::daemon
