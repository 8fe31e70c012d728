// The host names by which a relay's SOCKS clients ask for its peers.
#pragma once

#include "daemon/config/peer_list.h"

namespace gcmcrypt::daemon {

// NAME for NAME.TUNNEL, and any other host as it is; both in lower case.
std::string short_name(std::string_view host, std::string_view tunnel);

class DeviceNames {
 public:
  DeviceNames() = default;
  // `where` is for warnings.
  DeviceNames(const std::string& tunnel, const Peers& peers, const std::string& where, Warnings& warnings);

  // The peers that go by this host, in any letter case, and with or without ".TUNNEL". It stops at two.
  std::set<keys::PublicKey> find(std::string_view host) const;

 private:
  std::string tunnel_;
  std::multimap<std::string, keys::PublicKey, std::less<>> keys_;
};

}  // namespace gcmcrypt::daemon
