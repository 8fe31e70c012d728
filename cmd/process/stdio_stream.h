// Two descriptors of any kind as one stream: pipes, files, terminals, sockets or /dev/null.
#pragma once

#include "app/signals.h"
#include "base/descriptor.h"
#include "net/socket.h"

namespace gcmcrypt::cmd {

class StdioStream final : public net::PolledStream {
 public:
  // Neither is owned. The end of the stream puts /dev/null in place of `output`, so that its reader sees
  // the end while its number stays taken.
  StdioStream(net::Loop& loop, int input, int output);

  void watch(net::Readiness wanted, Watcher& watcher) override;
  tunnel::Transfer read(std::span<const MutableBytes> pieces) override;
  tunnel::Transfer write(std::span<const ByteView> pieces) override;
  int shut_down() override;
  size_t unread() override { return 0; }
  bool is_sending() override { return socket_ && net::is_sending(socket_.get()); }
  size_t unsent() override { return socket_ ? net::unsent(socket_.get()) : 0; }
  bool was_reset() override { return socket_ && net::was_reset(socket_.get()); }
  void mark_whole() override;
  void close() override;

  // The one to name after an error.
  const char* failed_side() const { return input_failed_ ? "standard input" : "standard output"; }

 private:
  // A descriptor of our own for the same file. Other programs may share its flags, so they are put back.
  struct Borrowed {
    Borrowed(int number, int access);
    Borrowed(const Borrowed&) = delete;
    Borrowed& operator=(const Borrowed&) = delete;
    ~Borrowed();

    Descriptor descriptor;
    int flags;
    std::optional<SignalCleanup> restore_on_signal;
    std::optional<net::Poller> poller;
  };

  int output_number_;
  Descriptor socket_;  // the output, if it is a socket: it is reset unless it is whole
  bool input_failed_ = false;
  Watcher* watcher_ = nullptr;
  std::unique_ptr<Borrowed> input_;
  std::unique_ptr<Borrowed> output_;
};

}  // namespace gcmcrypt::cmd
