// Descriptors that close themselves, and I/O that either completes or throws.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <string>
#include <utility>

#include "base/secret.h"

namespace gcmcrypt {

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

// The same under every name of a file.
struct FileId {
  explicit FileId(const struct stat& status) : device(status.st_dev), inode(status.st_ino) {}
  bool operator==(const FileId&) const = default;
  bool operator<(const FileId& other) const {
    return std::pair(device, inode) < std::pair(other.device, other.inode);
  }

  dev_t device;
  ino_t inode;
};

// Seconds and nanoseconds, in a form that compares.
inline std::pair<time_t, long> mtime_of(const struct stat& status) {
  return {status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

// A descriptor with the name that its errors carry. Calls retry after a signal, and wait where a
// descriptor was left non-blocking.
class File {
 public:
  File(Descriptor descriptor, std::string_view name);
  static File open(const std::string& path, int flags = O_RDONLY);
  // Shares the position of a descriptor that stays open, such as standard input.
  static File duplicate(int number, std::string_view name);

  int number() const { return descriptor_.get(); }
  // Safe to print.
  const std::string& name() const { return name_; }
  struct stat status() const;

  // Returns 0 only at the end.
  size_t read_some(MutableBytes buffer) const;
  // Returns less than the buffer's size only at the end.
  size_t read_at(uint64_t offset, MutableBytes buffer) const;
  // Stops at the end, or as soon as it has more than `limit` bytes.
  SecretBytes read_past(size_t limit) const;

  void write(ByteView bytes) const;
  void write_at(uint64_t offset, ByteView bytes) const;
  // Does nothing for what cannot be synced, such as a pipe.
  void sync() const;
  // Reports the write errors that some file systems hold back until a close. The file stays open.
  void flush() const;

 private:
  Descriptor descriptor_;
  std::string name_;
};

// Fills any of descriptors 0 to 2 that is closed with one on which I/O fails. Otherwise a file would
// take its number, and messages could land in it.
void reserve_standard_descriptors();

// Repeats a system call that a signal interrupted.
template <class Call>
auto uninterrupted(Call call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

}  // namespace gcmcrypt
