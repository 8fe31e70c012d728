// What a reload changes, in words for the operator.
#pragma once

#include "daemon/config/settings.h"

namespace gcmcrypt::daemon {

// The connections and spares that new settings have aborted.
struct Aborted {
  size_t count = 0;
  std::map<std::string, std::set<std::string>> revoked_peers = {};  // by tunnel
};

// A line for each tunnel that changes, and for each peer that one gains, loses or cuts off; of very many
// peers, only the first and a count. Safe to print.
std::vector<std::string> describe_changes(const Tunnels& before, const std::vector<Tunnel>& after);
std::vector<std::string> describe_cut_off(const Aborted& aborted);

// What an operator compares with the other end: where a tunnel leads, its service and its keys.
std::vector<std::string> describe_tunnel(const Tunnel& tunnel);

}  // namespace gcmcrypt::daemon
