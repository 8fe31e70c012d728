#include "daemon/datagrams/udp_socket.h"

#include <linux/sock_diag.h>
#include <netinet/udp.h>
#include <sys/epoll.h>

#include <cstring>

#include "base/error.h"
#include "daemon/datagrams/framing.h"
#include "net/socket.h"

namespace gcmcrypt::daemon {
namespace {

constexpr size_t kUdpBatch = UdpSocket::kBatch;
// For bursts. The system lowers it to net.core.rmem_max and wmem_max.
constexpr int kUdpBuffer = 4 * kMiB;

struct alignas(cmsghdr) UdpControl {
  uint8_t bytes[CMSG_SPACE(sizeof(in6_pktinfo)) + CMSG_SPACE(sizeof(uint16_t))];
};

// Only the pages that datagrams reach take memory.
struct UdpInbox {
  std::array<UdpSocket::Incoming, kUdpBatch> datagrams;
  std::array<mmsghdr, kUdpBatch> messages;
  std::array<iovec, kUdpBatch> vectors;
  std::array<UdpControl, kUdpBatch> controls;
  // The extra cache line keeps their starts out of one set of the cache.
  std::array<std::array<uint8_t, 64 * kKiB + 64>, kUdpBatch> payloads;
};

in6_pktinfo local_end_of(const msghdr& message) {
  in6_pktinfo local{};
  const cmsghdr* control = CMSG_FIRSTHDR(&message);
  for (; control != nullptr;
       control = CMSG_NXTHDR(const_cast<msghdr*>(&message), const_cast<cmsghdr*>(control))) {
    if (control->cmsg_level == IPPROTO_IP && control->cmsg_type == IP_PKTINFO) {
      in_pktinfo info{};
      std::memcpy(&info, CMSG_DATA(control), sizeof info);
      // The first is ours even for a broadcast, but is missing from what came before learn_paths().
      const in_addr address = info.ipi_spec_dst.s_addr != 0 ? info.ipi_spec_dst : info.ipi_addr;
      std::memcpy(&local, &address, sizeof address);
    } else if (control->cmsg_level == IPPROTO_IPV6 && control->cmsg_type == IPV6_PKTINFO) {
      std::memcpy(&local, CMSG_DATA(control), sizeof local);
      if (!IN6_IS_ADDR_LINKLOCAL(&local.ipi6_addr)) local.ipi6_ifindex = 0;
      if (IN6_IS_ADDR_MULTICAST(&local.ipi6_addr)) local = {};
    }
  }
  return local;
}

template <class Value>
void add_control(msghdr& message, int level, int type, const Value& value) {
  auto* control =
      reinterpret_cast<cmsghdr*>(static_cast<uint8_t*>(message.msg_control) + message.msg_controllen);
  control->cmsg_len = CMSG_LEN(sizeof value);
  control->cmsg_level = level;
  control->cmsg_type = type;
  std::memcpy(CMSG_DATA(control), &value, sizeof value);
  message.msg_controllen += CMSG_SPACE(sizeof value);
}

void address_to(msghdr& message, const UdpPath& path) {
  message.msg_name = const_cast<sockaddr_in6*>(&path.remote);
  message.msg_namelen = sizeof path.remote;
  if (path.remote.sin6_family == AF_INET6)
    return add_control(message, IPPROTO_IPV6, IPV6_PKTINFO, path.local);
  in_pktinfo info{};
  std::memcpy(&info.ipi_spec_dst, &path.local, sizeof(in_addr));
  add_control(message, IPPROTO_IP, IP_PKTINFO, info);
}

// How many from the first on have one path and one size, so that they can cross the system's stack as one.
size_t count_segments(std::span<const UdpSocket::Outgoing> datagrams) {
  const UdpSocket::Outgoing& first = datagrams.front();
  if (first.payload.empty()) return 1;
  const size_t most = std::min({datagrams.size(), kUdpBatch, kLargestDatagram / first.payload.size()});
  size_t count = 1;
  while (count < most && datagrams[count].path == first.path &&
         datagrams[count].payload.size() == first.payload.size())
    ++count;
  return count;
}

// Linux before 4.18 would ignore the request, and send them as one datagram.
bool can_segment(int socket) {
  static const bool can = net::set_option(socket, IPPROTO_UDP, UDP_SEGMENT, 0);
  return can;
}

}  // namespace

UdpSocket::UdpSocket(Descriptor descriptor) : descriptor_(std::move(descriptor)) {
  net::set_option(number(), SOL_SOCKET, SO_RCVBUF, kUdpBuffer);
  net::set_option(number(), SOL_SOCKET, SO_SNDBUF, kUdpBuffer);
  take_overflows();
}

std::shared_ptr<UdpSocket> UdpSocket::connected_to(const net::Address& target) {
  Descriptor descriptor = net::open_socket(target.family(), SOCK_DGRAM);
  if (!descriptor || connect(descriptor.get(), target.get(), target.size()) != 0) return nullptr;
  // Given the very port of a target that is down, it would answer itself and keep the target from starting.
  if (net::Address::local_of(descriptor.get()) != target)
    return std::make_shared<UdpSocket>(std::move(descriptor));
  errno = ECONNREFUSED;
  return nullptr;
}

void UdpSocket::learn_paths() const {
  if (!net::set_option(number(), IPPROTO_IPV6, IPV6_RECVPKTINFO, 1))
    net::set_option(number(), IPPROTO_IP, IP_PKTINFO, 1);
}

UdpSocket::Received UdpSocket::receive(size_t most) const {
  thread_local const auto inbox = std::make_unique_for_overwrite<UdpInbox>();
  for (size_t i = 0; i < most; ++i) {
    inbox->vectors[i] = {inbox->payloads[i].data(), inbox->payloads[i].size()};
    msghdr& message = inbox->messages[i].msg_hdr = {};
    message.msg_name = &(inbox->datagrams[i].path.remote = {});
    message.msg_namelen = sizeof(sockaddr_in6);
    message.msg_iov = &inbox->vectors[i];
    message.msg_iovlen = 1;
    message.msg_control = &inbox->controls[i];
    message.msg_controllen = sizeof(UdpControl);
  }
  const int result =
      recvmmsg(number(), inbox->messages.data(), static_cast<unsigned>(most), MSG_DONTWAIT, nullptr);
  if (result < 0) return {.error = net::result_of_write(result).error};
  const auto count = static_cast<size_t>(result);
  for (size_t i = 0; i < count; ++i) {
    inbox->datagrams[i].path.local = local_end_of(inbox->messages[i].msg_hdr);
    inbox->datagrams[i].payload = {inbox->payloads[i].data(), inbox->messages[i].msg_len};
  }
  return {std::span(inbox->datagrams).first(count)};
}

UdpSocket::Unsent UdpSocket::send(std::span<const Outgoing> datagrams) const {
  std::array<mmsghdr, kUdpBatch> messages;
  std::array<UdpControl, kUdpBatch> controls;
  std::array<iovec, 8 * kUdpBatch> vectors;
  Unsent unsent;
  bool segments = can_segment(number());
  bool has_failed = false;  // with the first that is left
  while (!datagrams.empty()) {
    const auto batch = datagrams.first(std::min(datagrams.size(), vectors.size()));
    unsigned count = 0;
    for (size_t next = 0; next < batch.size() && count < messages.size(); ++count) {
      msghdr& message = messages[count].msg_hdr = {};
      message.msg_control = &(controls[count] = {});
      message.msg_iov = &vectors[next];
      message.msg_iovlen = segments ? count_segments(batch.subspan(next)) : 1;
      if (batch[next].path != nullptr) address_to(message, *batch[next].path);
      if (message.msg_iovlen > 1)
        add_control(message, IPPROTO_UDP, UDP_SEGMENT, static_cast<uint16_t>(batch[next].payload.size()));
      for (const Outgoing& datagram : batch.subspan(next, message.msg_iovlen))
        vectors[next++] = {const_cast<uint8_t*>(datagram.payload.data()), datagram.payload.size()};
    }
    const int sent = sendmmsg(number(), messages.data(), count, MSG_DONTWAIT);
    if (sent > 0) {
      for (const mmsghdr& message : std::span(messages).first(static_cast<size_t>(sent)))
        datagrams = datagrams.subspan(message.msg_hdr.msg_iovlen);
      has_failed = false;
    } else if (errno == EAGAIN) {
      return {unsent.count + datagrams.size(), EAGAIN};
    } else if (std::exchange(has_failed, !has_failed)) {
      unsent = {unsent.count + 1, errno};
      datagrams = datagrams.subspan(1);
    } else {
      // The error may be an earlier datagram's, or the route may not take segments of this size.
      unsent.error = errno;
      segments = false;
    }
  }
  return unsent;
}

uint32_t UdpSocket::take_overflows() {
  std::array<uint32_t, SK_MEMINFO_VARS> memory{};
  socklen_t size = sizeof memory;
  if (getsockopt(number(), SOL_SOCKET, SO_MEMINFO, memory.data(), &size) != 0) return 0;
  return memory[SK_MEMINFO_DROPS] - overflows_.exchange(memory[SK_MEMINFO_DROPS]);
}

SocketSet::SocketSet() : epoll_(epoll_create1(EPOLL_CLOEXEC)) {
  if (!epoll_) throw system_error("cannot watch for datagrams");
}

bool SocketSet::add(const UdpSocket& socket, uint64_t tag) const {
  epoll_event event{.events = EPOLLIN, .data = {.u64 = tag}};
  return epoll_ctl(number(), EPOLL_CTL_ADD, socket.number(), &event) == 0;
}

void SocketSet::remove(const UdpSocket& socket) const {
  epoll_ctl(number(), EPOLL_CTL_DEL, socket.number(), nullptr);
}

std::span<uint64_t> SocketSet::ready(std::span<uint64_t, kUdpBatch> tags) const {
  std::array<epoll_event, kUdpBatch> events;
  const auto count = static_cast<size_t>(std::max(epoll_wait(number(), events.data(), kUdpBatch, 0), 0));
  for (size_t i = 0; i < count; ++i) tags[i] = events[i].data.u64;
  return tags.first(count);
}

}  // namespace gcmcrypt::daemon
