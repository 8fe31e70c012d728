#include "cmd/process/stdio_stream.h"

#include <unistd.h>

#include <climits>

#include "base/error.h"

namespace gcmcrypt::cmd {

StdioStream::Borrowed::Borrowed(int number, int access) {
  // A terminal is opened anew: the shell and stderr go on using it while we run.
  char terminal[PATH_MAX];
  if (ttyname_r(number, terminal, sizeof terminal) == 0) {
    descriptor = Descriptor(open(terminal, access | O_NOCTTY | O_CLOEXEC));
  }
  if (!descriptor) descriptor = Descriptor(fcntl(number, F_DUPFD_CLOEXEC, 0));
  if (!descriptor) throw system_error(access == O_RDONLY ? "standard input" : "standard output");
  flags = fcntl(descriptor.get(), F_GETFL);
  restore_on_signal.emplace([this] { fcntl(descriptor.get(), F_SETFL, flags); });
}

StdioStream::Borrowed::~Borrowed() {
  poller.reset();
  fcntl(descriptor.get(), F_SETFL, flags);
}

StdioStream::StdioStream(net::Loop& loop, int input, int output)
    : output_number_(output),
      input_(std::make_unique<Borrowed>(input, O_RDONLY)),
      output_(std::make_unique<Borrowed>(output, O_WRONLY)) {
  input_->poller.emplace(loop, input_->descriptor.get(),
                         [this](net::Readiness) { watcher_->on_ready(*this, {.read = true}); });
  output_->poller.emplace(loop, output_->descriptor.get(),
                          [this](net::Readiness) { watcher_->on_ready(*this, {.write = true}); });
  if (net::Address::local_of(output).family() == AF_UNSPEC) return;
  socket_ = Descriptor(fcntl(output, F_DUPFD_CLOEXEC, 0));
  if (!socket_) throw system_error("standard output");
  net::set_reset_on_close(output, true);
}

void StdioStream::watch(net::Readiness wanted, Watcher& watcher) {
  watcher_ = &watcher;
  if (input_ && input_->poller) input_->poller->watch({.read = wanted.read});
  if (output_ && output_->poller) output_->poller->watch({.write = wanted.write});
}

tunnel::Transfer StdioStream::read(std::span<const MutableBytes> pieces) {
  const net::IoVectors vectors(pieces);
  const auto got =
      net::result_of_read(readv(input_->descriptor.get(), vectors.vectors.data(), vectors.count));
  if (got.error != 0) input_failed_ = true;
  return got;
}

tunnel::Transfer StdioStream::write(std::span<const ByteView> pieces) {
  const net::IoVectors vectors(pieces);
  return net::result_of_write(writev(output_->descriptor.get(), vectors.vectors.data(), vectors.count));
}

int StdioStream::shut_down() {
  // One socket may be both input and output, and then closing one number ends nothing.
  shutdown(output_number_, SHUT_WR);
  const int input_flags = fcntl(input_->descriptor.get(), F_GETFL);
  // Some file systems report a failed write only at a close.
  const int error = ::close(dup(output_number_)) == 0 ? 0 : errno;
  output_.reset();
  fcntl(input_->descriptor.get(), F_SETFL, input_flags);
  const Descriptor nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
  if (!nowhere || dup2(nowhere.get(), output_number_) < 0) ::close(output_number_);
  return error;
}

void StdioStream::mark_whole() {
  if (socket_) net::set_reset_on_close(socket_.get(), false);
}

void StdioStream::close() {
  socket_ = {};
  output_.reset();
  input_.reset();
}

}  // namespace gcmcrypt::cmd
