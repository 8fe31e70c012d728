// An IPv4, IPv6 or Unix socket address, or a name for a proxy to resolve.
#pragma once

#include <sys/socket.h>

#include <optional>
#include <string>

#include "base/bytes.h"

namespace gcmcrypt::net {

class Address {
 public:
  Address() = default;
  Address(const sockaddr* address, socklen_t size);
  // Nothing unless `host` is an address written in numbers.
  static std::optional<Address> numeric(const std::string& host, uint16_t port);
  // `ip` has 4 or 16 bytes.
  static Address of_ip(ByteView ip, uint16_t port);
  // Nothing if the path is too long.
  static std::optional<Address> of_path(const std::string& path);
  // One that only a proxy can dial. Nothing if the name is too long.
  static std::optional<Address> of_name(std::string_view host, uint16_t port);
  // Of family AF_UNSPEC if the system cannot tell.
  static Address local_of(int socket);
  static Address peer_of(int socket);

  int family() const { return storage_.ss_family; }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  socklen_t size() const { return size_; }
  template <class T>
  const T& as() const {
    return *reinterpret_cast<const T*>(&storage_);
  }

  // 4 bytes for IPv4, even inside an IPv6 address; 16 for IPv6; none for a Unix socket.
  ByteView ip() const;
  // Empty unless it came from of_name().
  std::string_view name() const;
  // 0 for a Unix socket.
  uint16_t port() const;
  // Whether only this machine can reach it: loopback, or a Unix socket.
  bool is_local() const;
  bool is_wildcard() const;
  // As the configuration writes it. Safe to print.
  std::string text() const;
  bool operator==(const Address& other) const;

 private:
  sockaddr_storage storage_{};
  socklen_t size_ = 0;
};

}  // namespace gcmcrypt::net
