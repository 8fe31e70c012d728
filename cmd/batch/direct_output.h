// An output that is written as it stands: a pipe, a terminal, a device, or a descriptor that was inherited.
#pragma once

#include "cmd/batch/job.h"
#include "cmd/batch/output.h"

namespace gcmcrypt::cmd {

class DirectOutput : public Output {
 public:
  // Refuses a block device that is in use, or smaller than the input. `options` must outlive it.
  DirectOutput(const std::string& path, const Payload& payload, const OutputOptions& options);
  // Says so if a block device is left partly written.
  ~DirectOutput() override;

  // The first 4 MiB for a block device are held back, so that Sink::expect() can refuse what will not fit.
  io::Sink& sink() override { return *sink_; }
  // A block device is always synced, since only that reports its write errors.
  std::optional<Commit> finish() override;

 private:
  class DeviceSink;

  Payload payload_;
  const OutputOptions& options_;
  File file_;
  std::unique_ptr<io::Sink> sink_;
  DeviceSink* device_ = nullptr;  // the sink, until it is finished
};

}  // namespace gcmcrypt::cmd
