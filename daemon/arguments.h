// The daemon's command line.
#pragma once

#include "app/command_line.h"
#include "daemon/config/settings.h"

namespace gcmcrypt::daemon {

struct Arguments {
  std::string command;  // empty to serve
  Words operands;
  ConfigSource source;
  std::optional<std::string> control;
  std::optional<std::string> upgrade_check;
  bool json = false;
  bool connections = false;
  bool version = false;
};

// Given what follows the program's name. Throws HelpRequest, or Failure::kUsage.
Arguments parse_arguments(Words words);

}  // namespace gcmcrypt::daemon
