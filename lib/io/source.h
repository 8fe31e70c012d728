// Where bytes come from.
#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <memory>
#include <optional>

#include "base/descriptor.h"
#include "base/error.h"
#include "io/fingerprint.h"
#include "io/pipe_widener.h"

namespace gcmcrypt::io {

class Source {
 public:
  explicit Source(std::string name) : name_(std::move(name)) {}
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  // Safe to print.
  const std::string& name() const { return name_; }
  uint64_t position() const { return position_; }

  // Returns 0 only at the end, and from then on.
  size_t read_some(MutableBytes buffer);
  // Returns less than the buffer's size only at the end.
  size_t read(MutableBytes buffer);

  // Shows what comes next without taking it: `at_least` bytes or more, unless the end comes first.
  ByteView peek(size_t at_least);
  // Takes bytes that peek() has shown.
  void consume(size_t count);
  bool starts_with(std::string_view text);
  bool consume_if(std::string_view text);

  // A source that has a size also has read_at() and seek(). Only reading tells its true end: a file can
  // grow, and those in /proc and /sys misstate their size.
  virtual std::optional<uint64_t> size() const { return std::nullopt; }
  // Any number of threads may call it at once. Returns less than the buffer's size only at the end.
  virtual size_t read_at(uint64_t position, MutableBytes buffer) const;
  // The same within size(), where a short read is an error.
  void read_exactly_at(uint64_t position, MutableBytes buffer) const;
  void seek(uint64_t position);

  // Whether its size is that of a device, and so says nothing of where the data on it ends.
  virtual bool is_device() const { return false; }
  // Makes a device end at `position`.
  virtual void end_at(uint64_t /*position*/) {}

  // "name: cause", as Failure::kDamaged.
  Error damaged(const std::string& cause, const std::string& hint = {}) const;

 private:
  // Returns at least one byte, or 0 at the end.
  virtual size_t fetch(MutableBytes buffer) = 0;
  virtual void move_to(uint64_t position);
  size_t fetch_unless_ended(MutableBytes buffer);

  std::string name_;
  uint64_t position_ = 0;
  bool ended_ = false;
  SecretBytes lookahead_;
  MutableBytes unread_;  // within lookahead_
};

// Counts the bytes read, for a progress display on another thread.
using Meter = std::atomic<uint64_t>;

// A file, pipe or device, from where its descriptor stands.
class FileSource : public Source {
 public:
  explicit FileSource(File file, Meter* meter = nullptr);

  const File& file() const { return *file_; }
  // For those who need the file after the source has gone.
  const std::shared_ptr<const File>& shared_file() const { return file_; }
  // As it was when opened.
  const struct stat& status() const { return status_; }
  bool is_whole_file() const { return S_ISREG(status_.st_mode) && start_ == 0; }

  // Of all that has been read from a whole file. Otherwise null.
  std::shared_ptr<const Fingerprint> fingerprint() const { return fingerprint_; }
  // Stops fingerprinting, which ciphertext does not need unless its file will be removed or replaced.
  void drop_fingerprint() { fingerprint_.reset(); }

  std::optional<uint64_t> size() const override { return size_; }
  size_t read_at(uint64_t position, MutableBytes buffer) const override;
  bool is_device() const override { return S_ISBLK(status_.st_mode); }
  void end_at(uint64_t position) override { size_ = position; }

 private:
  size_t fetch(MutableBytes buffer) override;
  void move_to(uint64_t position) override;
  uint64_t seek_descriptor(uint64_t offset, int whence) const;
  MutableBytes within_device(uint64_t position, MutableBytes buffer) const;
  void account(uint64_t position, ByteView bytes, bool ended) const;

  std::shared_ptr<const File> file_;
  struct stat status_;
  Meter* meter_;
  uint64_t start_ = 0;
  uint64_t fetched_ = 0;
  std::optional<uint64_t> size_;
  std::shared_ptr<Fingerprint> fingerprint_;
  PipeWidener widener_;
};

class MemorySource : public Source {
 public:
  MemorySource(ByteView bytes, std::string name) : Source(std::move(name)), rest_(bytes) {}

 private:
  size_t fetch(MutableBytes buffer) override;

  ByteView rest_;
};

// A source of a known size, whose bytes a function supplies.
class FunctionSource : public Source {
 public:
  // It fills the whole buffer, which is never empty and lies within the size, or it throws.
  using Read = std::function<void(uint64_t position, MutableBytes buffer)>;
  FunctionSource(std::string name, uint64_t size, Read read)
      : Source(std::move(name)), size_(size), read_(std::move(read)) {}

  std::optional<uint64_t> size() const override { return size_; }
  size_t read_at(uint64_t position, MutableBytes buffer) const override;

 private:
  size_t fetch(MutableBytes buffer) override;
  void move_to(uint64_t position) override { fetched_ = position; }

  uint64_t size_;
  Read read_;
  uint64_t fetched_ = 0;
};

// Copies as much of `from` as fits, drops it from `from`, and returns the count.
template <class View>
size_t move_front(View& from, MutableBytes to) {
  const size_t count = std::min(from.size(), to.size());
  std::copy_n(from.begin(), count, to.begin());
  from = from.subspan(count);
  return count;
}

// Whether the two are one file, with the same size, mtime and ctime.
bool is_untouched(const struct stat& a, const struct stat& b);

}  // namespace gcmcrypt::io
