// The host names by which a relay's SOCKS clients ask for its peers.
#pragma once

#include "daemon/config/peer_list.h"

namespace gcmcrypt::daemon {

class DeviceNames {
 public:
  DeviceNames() = default;
  // `where` is for warnings.
  DeviceNames(const std::string& tunnel, const Peers& peers, const std::string& where, Warnings& warnings);

  // Those that go by this host, in any letter case, and with or without ".TUNNEL". Only one alone is reached.
  std::set<keys::PublicKey> find(std::string_view host) const;

 private:
  std::string suffix_;
  std::multimap<std::string, keys::PublicKey, std::less<>> keys_;
};

}  // namespace gcmcrypt::daemon
