// A progress display on standard error, drawn by a thread of its own.
#pragma once

#include <thread>

#include "cmd/batch/job.h"
#include "io/source.h"

namespace gcmcrypt::cmd {

// Shows `meter` against the size of the plan's inputs, until the result is destroyed. Without --progress, it
// shows only on a terminal, after a second, and leaves no trace. `plan` and `meter` must outlive the result.
std::jthread show_progress(const BatchOptions& options, const JobPlan& plan, bool removes,
                           const io::Meter& meter);

}  // namespace gcmcrypt::cmd
