#include "cmd/batch/job.h"

#include "base/descriptor.h"
#include "base/error.h"
#include "base/path.h"
#include "base/text.h"

namespace gcmcrypt::cmd {

void Job::refuse_if_twin_is(const struct stat& status) const {
  const auto other = twin.empty() ? std::nullopt : status_of(twin, Links::kKeep);
  if (!other || FileId(*other) != FileId(status)) return;
  throw Error(Failure::kUsage, printable(output) + ": this is also the output " + printable(twin),
              "this file system does not tell upper case from lower: rename one of the inputs");
}

}  // namespace gcmcrypt::cmd
