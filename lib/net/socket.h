// A connected TCP or Unix socket.
#pragma once

#include <sys/uio.h>

#include "base/descriptor.h"
#include "net/address.h"
#include "net/polled_stream.h"

namespace gcmcrypt::net {

enum class Carries { kRecords, kPlaintext };

// Non-blocking. Invalid, with errno set, if the system has none to give.
Descriptor open_socket(int family, int type = SOCK_STREAM);
bool set_option(int socket, int level, int name, int value);
// No delay for small writes, and keepalives. A listener hands these down.
void tune_tcp(int socket);
// A plaintext socket is reset when closed, even by this process's death, until it is known to be whole.
void set_reset_on_close(int socket, bool reset);

// As tunnel::Stream defines them, for any descriptor.
bool is_sending(int socket);
size_t unsent(int socket);
bool was_reset(int socket);

// For a call like readv or writev: its pieces, and what its result means.
struct IoVectors {
  template <class Span>
  explicit IoVectors(std::span<const Span> pieces) : count(static_cast<int>(pieces.size())) {
    for (size_t i = 0; i < pieces.size(); ++i)
      vectors[i] = {const_cast<uint8_t*>(pieces[i].data()), pieces[i].size()};
  }

  std::array<iovec, tunnel::Stream::kMaxPieces> vectors;
  int count;
};
tunnel::Transfer result_of_read(ssize_t result);
tunnel::Transfer result_of_write(ssize_t result);

class Socket final : public PolledStream {
 public:
  // The socket must be non-blocking.
  Socket(Loop& loop, Descriptor descriptor);

  int number() const override { return descriptor_.get(); }
  Descriptor release() override;

  void watch(Readiness wanted, Watcher& watcher) override;
  tunnel::Transfer read(std::span<const MutableBytes> pieces) override;
  tunnel::Transfer write(std::span<const ByteView> pieces) override;
  int shut_down() override;
  size_t unread() override;
  bool is_sending() override { return net::is_sending(number()); }
  size_t unsent() override { return net::unsent(number()); }
  size_t room() override;
  bool was_reset() override { return net::was_reset(number()); }
  void mark_whole() override { set_reset_on_close(number(), false); }
  void close() override;

 private:
  Descriptor descriptor_;
  Watcher* watcher_ = nullptr;
  std::optional<Poller> poller_;
  bool has_ended_ = false;
};

}  // namespace gcmcrypt::net
