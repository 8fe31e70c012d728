// A bounded queue of lines, and the thread that writes them to stderr. Any thread may call it.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>

namespace gcmcrypt::daemon {

class LogWriter {
 public:
  // Makes the line that says how many were lost in all.
  using DescribeLoss = std::function<std::string(uint64_t)>;

  // Its thread may be stuck in a write when the program exits, so it must never be destroyed.
  explicit LogWriter(DescribeLoss describe_loss);
  ~LogWriter() = delete;

  // `line` ends in its only newline. One that is not urgent waits a moment, to share a write with others.
  void add(std::string_view line, bool urgent);
  // Waits for the lines so far. Returns how many of them are still not written.
  size_t flush(std::chrono::milliseconds patience);

  void count_lost(uint64_t lines);
  uint64_t lost() const;

 private:
  [[noreturn]] void run();
  void write_out(std::string_view lines);

  DescribeLoss describe_loss_;
  mutable std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable progressed_;
  std::string queue_;
  bool urgent_ = false;
  uint64_t queued_ = 0;    // lines, ever
  uint64_t finished_ = 0;  // of those, written or failed
  uint64_t lost_ = 0;
  uint64_t lost_and_reported_ = 0;
};

}  // namespace gcmcrypt::daemon
