// A command's standard input.
#pragma once

#include "cmd/process/child.h"
#include "io/sink.h"

namespace gcmcrypt::cmd {

// The command sees the end of its input only through finish(), so it never takes a part for the whole.
//
// A guard process holds the pipe open too. If this object or this program ends in any other way, even by
// SIGKILL, the guard kills the command with all that it started, and lets go only when no reader is left.
class CommandSink : public io::Sink {
 public:
  // Forks the guard, so make it before there are threads or keys.
  explicit CommandSink(std::vector<std::string> command);
  ~CommandSink() override;

  // The first write starts the command. What comes after it has closed its input is dropped.
  void write(ByteView bytes) override;
  // Ends the input and waits. Throws unless the command exits 0.
  void finish();

 private:
  void start();

  std::vector<std::string> command_;
  std::string name_;
  Descriptor read_end_;  // until the command has it
  std::optional<File> input_;
  std::optional<io::StreamSink> stream_;  // while the command reads
  Descriptor guard_;                      // a socket
  std::optional<Child> child_;
};

}  // namespace gcmcrypt::cmd
