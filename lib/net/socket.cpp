#include "net/socket.h"

#include <linux/sock_diag.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <algorithm>

namespace gcmcrypt::net {
namespace {

msghdr message_of(IoVectors& pieces) {
  msghdr message{};
  message.msg_iov = pieces.vectors.data();
  message.msg_iovlen = static_cast<size_t>(pieces.count);
  return message;
}

size_t queue_size(int socket, unsigned long queue) {
  int size = 0;
  return ioctl(socket, queue, &size) == 0 ? static_cast<size_t>(size) : 0;
}

// What a Unix socket has taken is with its peer already, and what a reset TCP socket holds will never go.
bool is_live_tcp(int socket) {
  tcp_info info{};
  socklen_t size = sizeof info;
  return getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 && info.tcpi_state != TCP_CLOSE;
}

}  // namespace

Descriptor open_socket(int family, int type) {
  return Descriptor(socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

bool set_option(int socket, int level, int name, int value) {
  return setsockopt(socket, level, name, &value, sizeof value) == 0;
}

void tune_tcp(int socket) {
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
}

void set_reset_on_close(int socket, bool reset) {
  const linger value{reset ? 1 : 0, 0};
  setsockopt(socket, SOL_SOCKET, SO_LINGER, &value, sizeof value);
}

bool is_sending(int socket) { return is_live_tcp(socket) && queue_size(socket, SIOCOUTQ) != 0; }

size_t unsent(int socket) {
  const size_t size = queue_size(socket, SIOCOUTQNSD);
  return size != 0 && is_live_tcp(socket) ? size : 0;
}

// Not SO_ERROR, which would clear the reset and leave a clean end.
bool was_reset(int socket) {
  pollfd entry{socket, 0, 0};
  return poll(&entry, 1, 0) == 1 && (entry.revents & POLLERR) != 0;
}

tunnel::Transfer result_of_write(ssize_t result) {
  if (result >= 0) return {.size = static_cast<size_t>(result)};
  return {.error = errno == EAGAIN || errno == EINTR ? 0 : errno};
}

tunnel::Transfer result_of_read(ssize_t result) {
  return result == 0 ? tunnel::Transfer{.end = true} : result_of_write(result);
}

Socket::Socket(Loop& loop, Descriptor descriptor) : descriptor_(std::move(descriptor)) {
  poller_.emplace(
      loop, number(), [this](Readiness ready) { watcher_->on_ready(*this, ready); },
      Poller::Kind::kNonBlockingSocket);
}

void Socket::watch(Readiness wanted, Watcher& watcher) {
  watcher_ = &watcher;
  // An end that has been read stays ready for ever.
  if (poller_) has_ended_ ? poller_->watch(wanted) : poller_->watch_lazily(wanted);
}

tunnel::Transfer Socket::read(std::span<const MutableBytes> pieces) {
  IoVectors vectors(pieces);
  msghdr message = message_of(vectors);
  const tunnel::Transfer got =
      result_of_read(pieces.size() == 1 ? recv(number(), pieces[0].data(), pieces[0].size(), 0)
                                        : recvmsg(number(), &message, 0));
  has_ended_ = got.end;
  return got;
}

tunnel::Transfer Socket::write(std::span<const ByteView> pieces) {
  if (pieces.size() == 1)
    return result_of_write(send(number(), pieces[0].data(), pieces[0].size(), MSG_NOSIGNAL));
  IoVectors vectors(pieces);
  const msghdr message = message_of(vectors);
  return result_of_write(sendmsg(number(), &message, MSG_NOSIGNAL));
}

int Socket::shut_down() {
  if (shutdown(number(), SHUT_WR) == 0) return 0;
  return errno == ENOTCONN ? ECONNRESET : errno;  // it was connected once
}

size_t Socket::unread() { return queue_size(number(), SIOCINQ); }

size_t Socket::room() {
  std::array<uint32_t, SK_MEMINFO_VARS> memory{};
  socklen_t size = sizeof memory;
  if (getsockopt(number(), SOL_SOCKET, SO_MEMINFO, memory.data(), &size) != 0) return SIZE_MAX;
  // TCP counts what it holds in the first, and a Unix socket in the second.
  const uint32_t held = std::max(memory[SK_MEMINFO_WMEM_QUEUED], memory[SK_MEMINFO_WMEM_ALLOC]);
  return memory[SK_MEMINFO_SNDBUF] - std::min(held, memory[SK_MEMINFO_SNDBUF]);
}

Descriptor Socket::release() {
  poller_.reset();
  return std::move(descriptor_);
}

void Socket::close() { release(); }

}  // namespace gcmcrypt::net
