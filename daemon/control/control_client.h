// The other end of the control socket: `gcmcryptd reload`, `upgrade` and `status`.
#pragma once

#include "daemon/config/settings.h"
#include "daemon/control/requests.h"

namespace gcmcrypt::daemon {

// Where the daemon with this configuration listens. Throws if that cannot be told.
net::Endpoint locate_control(const ConfigSource& source);

// Waits for the reply.
ControlReply ask_daemon(const net::Endpoint& control, const ControlRequest& request);

}  // namespace gcmcrypt::daemon
