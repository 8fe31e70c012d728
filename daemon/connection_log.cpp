#include "daemon/connection_log.h"

#include "daemon/log.h"

namespace gcmcrypt::daemon {

void log_connection(const ConnectionRecord& record) {
  log_record("connection", {{"id", record.id},
                            {"tunnel", record.tunnel},
                            {"peer", record.peer},
                            {"address", record.address},
                            {"sent", record.sent},
                            {"received", record.received},
                            {"duration", std::chrono::duration<double>(record.duration).count()},
                            {"outcome", record.outcome},
                            {"post_quantum", record.post_quantum},
                            {"key", record.key},
                            {"resumes", record.resumes}});
}

}  // namespace gcmcrypt::daemon
