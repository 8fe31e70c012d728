// The line that log_connections writes as each connection ends.
#pragma once

#include "daemon/connections/connection_record.h"

namespace gcmcrypt::daemon {

// From any thread. It is never rate-limited, and never waits for stderr.
void log_connection(const ConnectionRecord& record);

}  // namespace gcmcrypt::daemon
