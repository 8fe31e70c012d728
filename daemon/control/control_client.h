// The other end of the control socket: `gcmcryptd reload`, `upgrade` and `status`.
#pragma once

#include "daemon/config/settings.h"
#include "daemon/control/requests.h"

namespace gcmcrypt::daemon {

// Where the daemon with this configuration listens, unless --control gave that. Throws if that cannot be
// told.
net::Endpoint locate_control(const ConfigSource& source, const std::optional<std::string>& given);
// Where its socket is if the file names none.
std::optional<std::string> default_control_directory(const std::string& config_path);

// Waits for the reply. If that is very long and good, `print` is given its start, and only the rest is
// returned.
ControlReply ask_daemon(const net::Endpoint& control, const ControlRequest& request,
                        const std::function<void(std::string_view)>& print);

}  // namespace gcmcrypt::daemon
