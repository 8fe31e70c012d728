// `gcmcryptd admit` and `revoke`: they edit a tunnel's peers_file, and have the daemon reload if it runs.
#pragma once

#include "daemon/config/settings.h"

namespace gcmcrypt::daemon {

struct Admission {
  // Each throws unless the peer is now admitted, or no longer is. A bad argument changes nothing.
  void admit(const std::string& name, const std::string& public_key) const;
  void revoke(const std::string& name) const;

  ConfigSource source;
  std::optional<std::string> control;  // from --control
  std::string tunnel;
  std::function<void(std::string_view)> print;
};

}  // namespace gcmcrypt::daemon
