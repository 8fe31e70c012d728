// What a UDP tunnel passes on in an upgrade.
#pragma once

#include "daemon/datagrams/framing.h"

namespace gcmcrypt::daemon {

struct SavedSource {
  uint64_t id = 0;
  std::string key = {};
  std::string peer = {};
  tunnel::Duration idle = {};
  int socket = -1;  // at an answerer
};

struct SavedSources {
  tunnel::InstanceId instance = {};
  uint64_t last_serial = 0;
  std::vector<SavedSource> sources = {};  // each peer's idlest first
};

struct CarrierState {
  Framing framing = {};
  Bytes unread = {};     // by the flow
  std::string key = {};  // the peer's public one, or zeros
  std::string peer = {};
  std::string far_ends = {};  // that were listed when it was dialled
  bool has_ended = false;
};

}  // namespace gcmcrypt::daemon
