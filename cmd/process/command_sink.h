// A command's standard input.
#pragma once

#include "cmd/process/guard.h"
#include "io/sink.h"

namespace gcmcrypt::cmd {

// The command sees the end of its input only through finish(), so it never takes a part for the whole. If
// this ends in any other way, a Guard kills the command with all that it started.
//
// Should the guard be killed too, the kernel holds the input open: a copy of the pipe's write end waits in a
// socket that the command inherits, and only finish() takes it out.
class CommandSink : public io::Sink {
 public:
  // Both fork the guard, so call them before there are threads or keys, but once it is known which variables
  // to withhold.

  // For --exec. The command may stop reading when it has had enough: what comes after that is dropped.
  static std::unique_ptr<CommandSink> to_program(const std::vector<std::string>& command);
  // For --to-command. The shell command stores what it reads, so it has failed unless it reads everything.
  static std::unique_ptr<CommandSink> to_store(const std::string& script);

  // The first write starts the command.
  void write(ByteView bytes) override;
  // Ends the input and waits. Throws unless the command exits 0.
  void finish();

 private:
  CommandSink(const std::vector<std::string>& command, std::string name, bool must_read_all);
  void start();
  void wait_until_all_is_read();
  [[noreturn]] void fail_as_unread();

  std::string name_;
  bool must_read_all_;
  bool has_started_ = false;
  Descriptor holder_;  // the socket
  std::optional<File> input_;
  std::optional<io::StreamSink> stream_;  // while the command reads
  std::optional<Guard> guard_;            // last, so that it kills before the input closes
};

}  // namespace gcmcrypt::cmd
