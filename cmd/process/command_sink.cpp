#include "cmd/process/command_sink.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cstring>

#include "base/error.h"
#include "base/text.h"

namespace gcmcrypt::cmd {
namespace {

// Returns a socket that keeps `descriptor` open until a byte is read from it, or its last holder has gone.
Descriptor put_in_socket(const Descriptor& descriptor, const std::string& name) {
  SocketPair sockets(name);
  const int number = descriptor.get();
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof number)]{};
  msghdr message{};
  message.msg_iov = &data;
  message.msg_iovlen = 1;
  message.msg_control = control;
  message.msg_controllen = sizeof control;
  cmsghdr* rights = CMSG_FIRSTHDR(&message);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  rights->cmsg_len = CMSG_LEN(sizeof number);
  std::memcpy(CMSG_DATA(rights), &number, sizeof number);
  if (sendmsg(sockets.first.get(), &message, 0) < 0) throw file_error(name, "cannot hold its input open");
  return std::move(sockets.second);
}

}  // namespace

std::unique_ptr<CommandSink> CommandSink::to_program(const std::vector<std::string>& command) {
  return std::unique_ptr<CommandSink>(new CommandSink(command, printable(command.at(0)), false));
}

std::unique_ptr<CommandSink> CommandSink::to_store(const std::string& script) {
  // With a trap the shell stays, and keeps the socket for a program that would close it, as ssh does. The
  // script may hold a password, so errors do not repeat it.
  const std::vector<std::string> command{"/bin/sh", "-c", "trap : EXIT; " + script};
  return std::unique_ptr<CommandSink>(new CommandSink(command, "--to-command", true));
}

CommandSink::CommandSink(const std::vector<std::string>& command, std::string name, bool must_read_all)
    : name_(std::move(name)), must_read_all_(must_read_all) {
  Pipe pipe(name_);
  holder_ = put_in_socket(pipe.write_end, name_);
  guard_.emplace(command, name_, must_read_all ? ChildRole::kConsumer : ChildRole::kCommand, pipe, holder_);
  input_.emplace(std::move(pipe.write_end), name_);
}

void CommandSink::start() {
  if (std::exchange(has_started_, true)) return;
  guard_->start_command();
  stream_.emplace(*input_);
}

void CommandSink::write(ByteView bytes) {
  start();
  try {
    if (stream_) stream_->write(bytes);
  } catch (const Error& error) {
    if (error.system_errno() != EPIPE) throw;
    if (must_read_all_) fail_as_unread();
    stream_.reset();
  }
}

// A short output fits in the pipe, so no write would show that nobody reads it.
void CommandSink::wait_until_all_is_read() {
  constexpr int kPauseMs = 2;
  pollfd no_reader{input_->number(), 0, 0};
  for (bool is_gone = false;; is_gone = poll(&no_reader, 1, kPauseMs) > 0 || guard_->has_command_ended()) {
    int unread = 0;
    if (ioctl(input_->number(), FIONREAD, &unread) != 0) throw file_error(name_, "cannot examine its input");
    if (unread == 0) return;
    if (is_gone) fail_as_unread();
  }
}

void CommandSink::fail_as_unread() {
  guard_->wait_for_success();  // its own failure says more
  throw Error(Failure::kSystem, name_ + ": the command ended without reading all of its input");
}

void CommandSink::finish() {
  start();
  if (must_read_all_) wait_until_all_is_read();
  guard_->let_input_end();
  char byte = 0;
  recv(holder_.get(), &byte, 1, MSG_DONTWAIT);  // without a control buffer, this closes the descriptor
  stream_.reset();
  input_.reset();
  guard_->wait_for_success();
  guard_->dismiss();
}

}  // namespace gcmcrypt::cmd
