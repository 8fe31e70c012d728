// What the main thread hands on in an upgrade, beside the listeners and connections. Later releases read it.
#pragma once

#include "daemon/control/request_server.h"

namespace gcmcrypt::daemon {

struct Note {
  // Throws Failure::kDamaged.
  static Note parse(std::string_view text);
  std::string text() const;
  // All that it names, which must stay open across the exec.
  std::vector<int> descriptors() const;

  std::string program;  // the path that the next upgrade looks at
  int program_descriptor = -1;
  int checked_files = -1;
  int64_t start_time = 0;
  uint64_t upgrades = 0;  // with this one
  uint64_t lost_log_lines = 0;
  std::vector<int> callers = {};  // who asked for this upgrade
  std::vector<RequestServer::Unanswered> control = {};
  std::vector<RequestServer::Unanswered> http = {};
};

}  // namespace gcmcrypt::daemon
