// An IPv4, IPv6 or Unix socket address.
#pragma once

#include <sys/socket.h>

#include <optional>
#include <string>

namespace gcmcrypt::net {

class Address {
 public:
  Address() = default;
  Address(const sockaddr* address, socklen_t size);
  // Gives nothing unless `host` is an address written in numbers.
  static std::optional<Address> numeric(const std::string& host, uint16_t port);
  // Gives nothing if the path is too long.
  static std::optional<Address> of_path(const std::string& path);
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
