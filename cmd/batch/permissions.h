// Finding out, before any work, whether this user may change a name.
#pragma once

#include "cmd/batch/job.h"

namespace gcmcrypt::cmd {

// Throws if permissions will make the whole run fail.
void require_permissions(const JobPlan& plan, const OutputOptions& options);

// Throws "path: action: cause" if `target` denies the access(2) `mode`. Any other failure is ignored, since
// the real operation will report it.
void require_access(const std::string& target, int mode, const std::string& path, const char* action);

// Throws if a file in a writable directory cannot be replaced all the same.
void require_replaceable(const std::string& path);
void require_removable(const std::string& path);

// If the directory is this user's own and read-only, as --preserve may have made it, it becomes writable
// until the program ends.
void unlock_directory(const std::string& path);

// Whether the umask takes rights from the owner of what is created.
bool umask_hinders_owner();

}  // namespace gcmcrypt::cmd
