// An address as people write it.
#pragma once

#include "net/address.h"

namespace gcmcrypt::net {

struct Endpoint {
  enum class Kind {
    kIp,       // 192.0.2.1:7000 or [::1]:7000 or [fe80::1%eth0]:7000
    kHost,     // host.example:7000
    kUnix,     // unix:/path
    kSystemd,  // systemd:NAME
  };

  // One spelling for each endpoint. Safe to print.
  std::string text() const;
  bool has_named_zone() const { return kind == Kind::kIp && !name.empty(); }
  // Of kIp and kUnix. Throws Failure::kSystem while the interface that the zone names does not exist.
  Address current_address() const;
  bool operator==(const Endpoint&) const = default;

  Kind kind = Kind::kIp;
  std::string name = {};  // the host, the path, the socket's name, or the zone's interface
  uint16_t port = 0;
  Address address = {};  // of kIp and kUnix, without a named zone
  bool is_udp = false;   // "udp:" stands before it
};

// A relative path is taken from `directory`, if that is not empty. Looks nothing up. Throws Failure::kUsage.
Endpoint parse_endpoint(std::string_view text, const std::string& directory = {});
// The same, with or without "udp:".
Endpoint parse_any_endpoint(std::string_view text, const std::string& directory = {});

}  // namespace gcmcrypt::net
