// A command's standard output.
#pragma once

#include <bitset>

#include "cmd/process/child.h"
#include "io/source.h"

namespace gcmcrypt::cmd {

// A bit for each exit status.
using ExitStatuses = std::bitset<256>;

// "0,1". Errors are Failure::kUsage, and name `option`.
ExitStatuses parse_exit_statuses(std::string_view text, std::string_view option);

// It ends only if the command exits with an accepted status. Otherwise the last read throws, so half a dump
// is never taken for a whole one. A command that is abandoned is sent SIGTERM.
class CommandSource : public io::Source {
 public:
  CommandSource(std::vector<std::string> command, const ExitStatuses& accepted, io::Meter* meter);

 private:
  size_t fetch(MutableBytes buffer) override;

  ExitStatuses accepted_;
  std::optional<io::FileSource> output_;
  std::optional<Child> child_;
};

}  // namespace gcmcrypt::cmd
