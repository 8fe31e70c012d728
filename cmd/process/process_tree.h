// Ending all that this process has started.
#pragma once

#include <sys/types.h>

#include <set>

namespace gcmcrypt::cmd {

// Makes this process the parent of each descendant that loses its own, so that none can slip away. Returns
// the descendants that it has so far.
std::set<pid_t> adopt_orphans();

// Kills every descendant but those in `spared`, and theirs. All are stopped before any is killed, so that in
// `gunzip | psql` the second never sees its input end. A process of another user cannot be killed: its
// parent, such as sudo, first gets SIGTERM and a few seconds to pass that on.
void kill_descendants(const std::set<pid_t>& spared = {});

}  // namespace gcmcrypt::cmd
