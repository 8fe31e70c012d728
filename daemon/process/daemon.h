// The main thread. It accepts connections for the dispatcher, and serves signals, the control socket,
// metrics and systemd. No data passes through it, and it waits for no file.
#pragma once

#include "daemon/upgrade/new_program.h"

namespace gcmcrypt::daemon {

// Serves until it has drained. A program that an upgrade started takes over from the one before it.
void run_daemon(const ConfigSource& source, Invocation invocation);

}  // namespace gcmcrypt::daemon
