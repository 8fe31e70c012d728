#include "cmd/process/command_sink.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>

#include "base/error.h"
#include "base/text.h"
#include "cmd/process/process_tree.h"

namespace gcmcrypt::cmd {
namespace {

// The guard is sent the command's id, and then this if its input is whole.
constexpr pid_t kWhole = 0;

void tell(const Descriptor& guard, pid_t message) {
  send(guard.get(), &message, sizeof message, MSG_NOSIGNAL);
}

[[noreturn]] void stand_guard(int socket, int pipe) noexcept {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  // It keeps nothing else open, or others would wait for it.
  constexpr int kSocket = STDIN_FILENO;
  constexpr int kPipe = STDOUT_FILENO;
  dup2(socket, kSocket);
  dup2(pipe, kPipe);
  closefrom(STDERR_FILENO);

  pid_t command = 0;
  for (pid_t message = 0; recv(kSocket, &message, sizeof message, 0) == sizeof message; command = message) {
    if (message == kWhole) _exit(0);
  }
  if (command != 0) kill_process_tree(command);
  close(kSocket);
  pollfd no_reader{kPipe, 0, 0};
  uninterrupted([&] { return poll(&no_reader, 1, -1); });
  _exit(0);
}

}  // namespace

CommandSink::CommandSink(std::vector<std::string> command)
    : command_(std::move(command)), name_(printable(command_.at(0))) {
  Pipe pipe(name_);
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
    throw file_error(name_, "cannot make a socket");
  guard_ = Descriptor(ends[0]);
  const Descriptor its_end(ends[1]);
  const pid_t forked = fork();
  if (forked < 0) throw file_error(name_, "cannot start a process");
  if (forked == 0) stand_guard(its_end.get(), pipe.write_end.get());
  read_end_ = std::move(pipe.read_end);
  input_.emplace(std::move(pipe.write_end), name_);
}

CommandSink::~CommandSink() {
  // The guard closes its end once it has done its killing.
  shutdown(guard_.get(), SHUT_WR);
  char none = 0;
  uninterrupted([&] { return recv(guard_.get(), &none, 1, 0); });
}

void CommandSink::start() {
  const Descriptor its_input = std::move(read_end_);
  // SIGTERM for the command alone would hide its children from the guard.
  child_.emplace(command_, Child::Setup{.redirects = {{its_input.get(), STDIN_FILENO}}, .stop_signal = 0});
  tell(guard_, child_->id());
  stream_.emplace(input_.value());
}

void CommandSink::write(ByteView bytes) try {
  if (!child_) start();
  if (stream_) stream_->write(bytes);
} catch (const Error& error) {
  if (error.system_errno() != EPIPE) throw;
  stream_.reset();
}

void CommandSink::finish() {
  if (!child_) start();
  tell(guard_, kWhole);
  stream_.reset();
  input_.reset();
  const Child::Ending ending = child_.value().wait();
  if (!ending.succeeded()) throw Error(Failure::kSystem, name_ + ": the command " + ending.text());
}

}  // namespace gcmcrypt::cmd
