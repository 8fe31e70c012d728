// What a reload changes, in words for the operator.
#pragma once

#include "daemon/config/settings.h"

namespace gcmcrypt::daemon {

// A line for each peer that a tunnel gains or loses; of very many, only the first and a count. Safe to print.
std::vector<std::string> describe_peer_changes(const Tunnels& before, const std::vector<Tunnel>& after);

// What an operator compares with the other end: where a tunnel leads, its service and its keys.
std::vector<std::string> describe_tunnel(const Tunnel& tunnel);

}  // namespace gcmcrypt::daemon
