// What stands in an output's place, and whether the output may go there.
#pragma once

#include <functional>

#include "cmd/batch/job.h"
#include "cmd/batch/output.h"

namespace gcmcrypt::cmd {

struct Destination {
  std::string path;        // behind the link, if -o names one
  bool is_direct = false;  // a descriptor, a FIFO or a device
  // The file or link that has the name now.
  std::optional<struct stat> old_entry{};

  bool replaces_file() const { return old_entry && S_ISREG(old_entry->st_mode); }
};

// Throws if the file at `path`, with this status, must never be written over.
using OverwriteGuard = std::function<void(const std::string& path, const struct stat& status)>;

// Throws if the job's output, whose status is given, is the same file as its `twin`.
void refuse_twin(const Job& job, const struct stat& status);

// Refuses what the output rules forbid. It creates nothing.
Destination examine_destination(const Job& job, const OutputOptions& options, const OverwriteGuard& guard);

// `options` must outlive the output.
std::unique_ptr<Output> open_output(const Job& job, const Destination& destination, const Payload& payload,
                                    const OutputOptions& options);

}  // namespace gcmcrypt::cmd
