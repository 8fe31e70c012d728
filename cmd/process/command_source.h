// A command's standard output.
#pragma once

#include <sys/types.h>

#include "app/signals.h"
#include "io/source.h"

namespace gcmcrypt::cmd {

// It ends only if the command exits 0. Otherwise the last read throws, so half a dump is never taken for
// a whole one. A command that is abandoned is sent SIGTERM.
class CommandSource : public io::Source {
 public:
  explicit CommandSource(std::vector<std::string> command, io::Meter* meter = nullptr);
  ~CommandSource() override;

 private:
  size_t fetch(MutableBytes buffer) override;
  void wait_for_success();

  pid_t child_ = 0;
  std::optional<SignalCleanup> stop_child_;  // set until the child is reaped
  std::optional<io::FileSource> output_;
};

}  // namespace gcmcrypt::cmd
