// `gcmcryptd init`: one tunnel's configuration, key and list of peers, from flags.
#pragma once

#include "daemon/config/settings.h"

namespace gcmcrypt::daemon {

// The tunnel is in the assignments, and is to be included by the file at the path. A bad argument changes
// nothing. Returns what to print: comments on what it did, and then the command for the other end.
std::string init_tunnel(const std::string& name, const ConfigSource& source);

}  // namespace gcmcrypt::daemon
