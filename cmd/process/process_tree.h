// Ending a command together with all that it has started.
#pragma once

#include <sys/types.h>

namespace gcmcrypt::cmd {

// All are stopped before any is killed, so that in `gunzip | psql` the second never sees its input end. If
// some belong to another user, as under sudo, the rest get SIGTERM, which sudo passes on, in place of
// SIGKILL.
void kill_process_tree(pid_t root);

}  // namespace gcmcrypt::cmd
