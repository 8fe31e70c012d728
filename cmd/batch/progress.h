// A progress display on standard error, drawn by a thread of its own.
#pragma once

#include <thread>

#include "cmd/batch/job.h"
#include "cmd/batch/options.h"
#include "io/source.h"

namespace gcmcrypt::cmd {

class Progress {
 public:
  // Shows `meter` against the size of the plan's inputs, until it is destroyed. Without --progress, it shows
  // only on a terminal, after a second, and leaves no trace. `plan` and `meter` must outlive it.
  Progress(const BatchOptions& options, const JobPlan& plan, bool removes, const io::Meter& meter);

 private:
  std::jthread thread_;
};

}  // namespace gcmcrypt::cmd
