// An output that is written as it stands: a pipe, a terminal, a device, or a descriptor that was inherited.
#pragma once

#include <memory>

#include "cmd/batch/options.h"
#include "io/sink.h"

namespace gcmcrypt::cmd {

enum class Content {
  kPlaintext,   // private to its owner
  kCiphertext,  // kept off terminals
  kArmor,
};

class DirectOutput {
 public:
  // Refuses a block device that is in use. `options` must outlive it.
  DirectOutput(const std::string& path, Content content, const OutputOptions& options);
  DirectOutput(const DirectOutput&) = delete;
  DirectOutput& operator=(const DirectOutput&) = delete;
  // Warns if a block device is left partly written.
  ~DirectOutput();

  // A block device is not touched until 4 MiB have come, by when Sink::expect() has found out if all will
  // fit.
  io::Sink& sink() { return *sink_; }
  // Throws if it is a block device with less room than that.
  void require_room(uint64_t size) const;
  // Reports the errors that are held back. A block device is always synced, since nothing else tells.
  void finish();

 private:
  class DeviceSink;

  const OutputOptions& options_;
  File file_;
  std::unique_ptr<io::Sink> sink_;
  DeviceSink* device_ = nullptr;  // the sink, until it is finished
};

}  // namespace gcmcrypt::cmd
