// The other end of the control socket: `gcmcryptd reload` and `gcmcryptd status`.
#pragma once

#include "daemon/control/requests.h"
#include "net/endpoint.h"

namespace gcmcrypt::daemon {

// Where the daemon with this configuration listens. Throws if that cannot be told.
net::Endpoint locate_control(const std::string& config_path);

// Waits for the reply.
ControlReply ask_daemon(const net::Endpoint& control, Command command);

}  // namespace gcmcrypt::daemon
