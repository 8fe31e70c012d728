// A progress display on standard error, drawn by a thread of its own.
#pragma once

#include <functional>
#include <stop_token>
#include <thread>

#include "io/source.h"

namespace gcmcrypt::cmd {

class Progress {
 public:
  // Gives the bytes that there are to read in all, if that can be known. It may be slow, and so is called
  // only once there is something to show.
  using Estimate = std::function<std::optional<uint64_t>(const std::stop_token&)>;

  // Unless `requested`, it shows only on a terminal, after a second, and leaves no trace.
  Progress(bool requested, const io::Meter& meter, Estimate estimate);

 private:
  std::jthread thread_;
};

}  // namespace gcmcrypt::cmd
