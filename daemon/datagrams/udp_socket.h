// UDP sockets that move many datagrams in a system call, and the sets in which they are watched.
#pragma once

#include <netinet/in.h>

#include <atomic>

#include "base/descriptor.h"
#include "net/address.h"

namespace gcmcrypt::daemon {

// Who sent to a listener, and to which of this machine's addresses. IPv4 uses the start of each field.
struct UdpPath {
  net::Address sender() const { return {reinterpret_cast<const sockaddr*>(&remote), sizeof remote}; }
  std::string_view bytes() const { return {reinterpret_cast<const char*>(this), sizeof *this}; }

  sockaddr_in6 remote{};
  in6_pktinfo local{};
};

// Any thread may use one.
class UdpSocket {
 public:
  static constexpr size_t kBatch = 64;

  struct Incoming {
    UdpPath path;
    ByteView payload;
  };
  struct Outgoing {
    const UdpPath* path = nullptr;  // null on a connected socket
    ByteView payload = {};
  };
  struct Received {
    std::span<const Incoming> datagrams = {};  // valid until this thread receives again
    int error = 0;
  };
  struct Unsent {
    size_t count = 0;
    int error = 0;  // the last
  };

  explicit UdpSocket(Descriptor descriptor);
  // Null, with errno set, if the system refuses.
  static std::shared_ptr<UdpSocket> connected_to(const net::Address& target);

  int number() const { return descriptor_.get(); }
  // For a listener, whose replies must come from the address that was sent to.
  void learn_paths() const;
  Received receive(size_t most) const;
  Unsent send(std::span<const Outgoing> datagrams) const;
  // How many datagrams the system has had no room for since the last call.
  uint32_t take_overflows();

 private:
  Descriptor descriptor_;
  std::atomic<uint32_t> overflows_ = 0;
};

// An epoll instance. Unlike a loop's pollers, it can be changed from any thread.
class SocketSet {
 public:
  SocketSet();

  int number() const { return epoll_.get(); }
  // False, with errno set, if the system refuses.
  bool add(const UdpSocket& socket, uint64_t tag) const;
  void remove(const UdpSocket& socket) const;
  // Fills `tags` with those of sockets that have a datagram or an error, and returns that part.
  std::span<uint64_t> ready(std::span<uint64_t, UdpSocket::kBatch> tags) const;

 private:
  Descriptor epoll_;
};

}  // namespace gcmcrypt::daemon
