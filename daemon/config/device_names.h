// The host names by which a relay's SOCKS clients ask for its peers.
#pragma once

#include "daemon/config/peer_list.h"

namespace gcmcrypt::daemon {

// NAME for NAME.TUNNEL, and any other host as it is; both in lower case.
std::string short_name(std::string_view host, std::string_view tunnel);

class DeviceNames {
 public:
  using Index = std::multimap<std::string, keys::PublicKey>;
  // One for each list, however many tunnels share it.
  using Indexes = std::map<const PeerList*, std::shared_ptr<const Index>>;

  DeviceNames() = default;
  // `where` is for warnings.
  DeviceNames(const std::string& tunnel, const Peers& peers, Indexes& known, const std::string& where,
              Warnings& warnings);

  // The peers that go by this host, in any letter case, and with or without ".TUNNEL". It stops at two.
  std::set<keys::PublicKey> find(std::string_view host) const;

 private:
  std::string tunnel_;
  std::vector<std::shared_ptr<const Index>> indexes_;
};

}  // namespace gcmcrypt::daemon
