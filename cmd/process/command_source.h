// A command's standard output.
#pragma once

#include "cmd/process/child.h"
#include "io/source.h"

namespace gcmcrypt::cmd {

// It ends only if the command exits 0. Otherwise the last read throws, so half a dump is never taken for
// a whole one. A command that is abandoned is sent SIGTERM.
class CommandSource : public io::Source {
 public:
  explicit CommandSource(std::vector<std::string> command, io::Meter* meter = nullptr);

 private:
  size_t fetch(MutableBytes buffer) override;

  std::optional<io::FileSource> output_;
  std::optional<Child> child_;
};

}  // namespace gcmcrypt::cmd
