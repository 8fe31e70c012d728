#include "net/address.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <sys/un.h>

#include <algorithm>
#include <cstring>

#include "base/text.h"

namespace gcmcrypt::net {
namespace {

struct NamedAddress {
  static constexpr sa_family_t kFamily = 0xffff;

  sa_family_t family = kFamily;
  uint16_t port = 0;
  char name[sizeof(sockaddr_storage) - 4] = {};  // ends in a zero
};

}  // namespace

Address::Address(const sockaddr* address, socklen_t size)
    : size_(std::min<socklen_t>(size, sizeof storage_ - 1)) {
  std::memcpy(&storage_, address, size_);
}

std::optional<Address> Address::numeric(const std::string& host, uint16_t port) {
  if (host.find('\0') != std::string::npos) return std::nullopt;
  // getaddrinfo alone would also take "7000" or "1.2" for an IPv4 address.
  in_addr ipv4{};
  if (host.find(':') == std::string::npos && inet_pton(AF_INET, host.c_str(), &ipv4) != 1)
    return std::nullopt;
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found) != 0) return std::nullopt;
  const Address address(found->ai_addr, found->ai_addrlen);
  freeaddrinfo(found);
  return address;
}

Address Address::of_ip(ByteView ip, uint16_t port) {
  if (ip.size() == sizeof(in_addr)) {
    sockaddr_in address{AF_INET, htons(port), {}, {}};
    std::memcpy(&address.sin_addr, ip.data(), sizeof(in_addr));
    return {reinterpret_cast<const sockaddr*>(&address), sizeof address};
  }
  sockaddr_in6 address{AF_INET6, htons(port), 0, {}, 0};
  std::memcpy(&address.sin6_addr, ip.data(), sizeof(in6_addr));
  return {reinterpret_cast<const sockaddr*>(&address), sizeof address};
}

std::optional<Address> Address::of_path(const std::string& path) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  if (path.size() >= sizeof address.sun_path) return std::nullopt;
  path.copy(address.sun_path, path.size());
  return Address(reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

static Address end_of(int socket, int (*get_name)(int, sockaddr*, socklen_t*)) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  return get_name(socket, address, &size) == 0 ? Address(address, size) : Address();
}

std::optional<Address> Address::of_name(std::string_view host, uint16_t port) {
  NamedAddress address{.port = port};
  if (host.size() >= sizeof address.name) return std::nullopt;
  host.copy(address.name, host.size());
  return Address(reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

std::string_view Address::name() const {
  return family() == NamedAddress::kFamily ? as<NamedAddress>().name : "";
}

Address Address::local_of(int socket) { return end_of(socket, getsockname); }
Address Address::peer_of(int socket) { return end_of(socket, getpeername); }

ByteView Address::ip() const {
  if (family() == AF_INET) return {reinterpret_cast<const uint8_t*>(&as<sockaddr_in>().sin_addr), 4};
  if (family() != AF_INET6) return {};
  const in6_addr& address = as<sockaddr_in6>().sin6_addr;
  return ByteView(address.s6_addr).last(IN6_IS_ADDR_V4MAPPED(&address) ? 4 : 16);
}

uint16_t Address::port() const {
  if (family() == NamedAddress::kFamily) return as<NamedAddress>().port;
  if (family() == AF_INET) return ntohs(as<sockaddr_in>().sin_port);
  return family() == AF_INET6 ? ntohs(as<sockaddr_in6>().sin6_port) : 0;
}

bool Address::is_local() const {
  if (family() == AF_INET) return ntohl(as<sockaddr_in>().sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
  if (family() != AF_INET6) return family() == AF_UNIX;
  const in6_addr& address = as<sockaddr_in6>().sin6_addr;
  return IN6_IS_ADDR_LOOPBACK(&address) ||
         (IN6_IS_ADDR_V4MAPPED(&address) && address.s6_addr[12] == IN_LOOPBACKNET);
}

bool Address::is_wildcard() const {
  if (family() == AF_INET) return as<sockaddr_in>().sin_addr.s_addr == INADDR_ANY;
  return family() == AF_INET6 && IN6_IS_ADDR_UNSPECIFIED(&as<sockaddr_in6>().sin6_addr);
}

std::string Address::text() const {
  if (family() == AF_UNIX) {
    // The storage is longer than any path, and its last byte stays zero.
    const std::string_view path(reinterpret_cast<const char*>(&storage_) + offsetof(sockaddr_un, sun_path));
    return path.empty() ? "unix" : "unix:" + printable(path);
  }
  if (!name().empty()) return printable(name()) + ":" + std::to_string(port());
  char host[NI_MAXHOST];
  if (getnameinfo(get(), size_, host, sizeof host, nullptr, 0, NI_NUMERICHOST) != 0) return "unknown";
  const std::string number(host);
  return (family() == AF_INET6 ? "[" + number + "]" : number) + ":" + std::to_string(port());
}

bool Address::operator==(const Address& other) const {
  return size_ == other.size_ && std::memcmp(&storage_, &other.storage_, size_) == 0;
}

}  // namespace gcmcrypt::net
