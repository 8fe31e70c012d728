#include "cmd/batch/file_sink.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace gcmcrypt::cmd {
namespace {

constexpr size_t kBlockSize = 4 * kKiB;
constexpr size_t kLongestJoinedWrite = 32 * kKiB;
constexpr size_t kSmallestAllocation = 128 * kKiB;
constexpr size_t kAllocationAhead = 16 * kMiB;

// How many of the first bytes lie in blocks that are all zeros, or in blocks that are not.
size_t measure_run(uint64_t offset, ByteView bytes, bool of_zeros) {
  static constexpr std::array<uint8_t, kBlockSize> kZeros{};
  size_t size = 0;
  while (size < bytes.size()) {
    const size_t part = std::min<size_t>(bytes.size() - size, kBlockSize - (offset + size) % kBlockSize);
    if ((std::memcmp(&bytes[size], kZeros.data(), part) == 0) != of_zeros) break;
    size += part;
  }
  return size;
}

}  // namespace

void FileSink::write(ByteView bytes) {
  if (size_ == 0 && head_.size() + bytes.size() <= (head_.empty() ? kBlockSize : kLongestJoinedWrite))
    return append(head_, bytes);
  flush();
  append_now(bytes);
}

void FileSink::finish() {
  flush();
  if (leaves_holes_ && static_cast<uint64_t>(file_.status().st_size) < size_)
    file_.write_at(size_ - 1, std::array<uint8_t, 1>{});
}

void FileSink::flush() {
  if (!head_.empty()) append_now(std::exchange(head_, {}));
}

void FileSink::append_now(ByteView bytes) {
  if (leaves_holes_ && measure_run(size_, bytes, false) != bytes.size())
    extend_almost_to(size_ + bytes.size());
  write_at(size_, bytes);
  size_ += bytes.size();
}

std::optional<uint64_t> FileSink::reserve(uint64_t size) {
  if (!file_system_.writes_out_of_order) return std::nullopt;
  flush();
  if (leaves_holes_) {
    extend_almost_to(size_ + size);
  } else {
    allocate(size_, size);
  }
  return std::exchange(size_, size_ + size);
}

void FileSink::write_at(uint64_t offset, ByteView bytes) {
  // A single byte is always written, since extend_almost_to() has not extended the file for it.
  if (!leaves_holes_ || bytes.size() == 1) return file_.write_at(offset, bytes);
  size_t data = measure_run(offset, bytes, false);
  const bool may_be_allocated = allocate_ahead(offset, bytes.size(), data == bytes.size());
  for (; !bytes.empty(); data = measure_run(offset, bytes, false)) {
    file_.write_at(offset, bytes.first(data));
    const size_t zeros = measure_run(offset + data, bytes.subspan(data), true);
    // If it fails, they still read as zeros.
    if (may_be_allocated && zeros != 0) {
      fallocate(file_.number(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset + data),
                static_cast<off_t>(zeros));
    }
    offset += data + zeros;
    bytes = bytes.subspan(data + zeros);
  }
}

// Allocates well ahead, since more data usually follows, and one call for each write would cost a tenth of
// the time. Returns whether any of these bytes may have been allocated.
bool FileSink::allocate_ahead(uint64_t offset, uint64_t size, bool is_dense) {
  if (!file_system_.gains_from_preallocation) return false;
  const std::lock_guard lock(mutex_);
  if (is_dense && size >= kSmallestAllocation && offset >= frontier_) {
    allocated_ = std::max(offset + size, std::min(offset + kAllocationAhead, size_));
    allocate(offset, allocated_ - offset);
  }
  frontier_ = std::max({frontier_, offset + size, allocated_});
  return offset < allocated_;
}

// If ftruncate() cannot extend the file, it gets no holes. Any other cause of failure will show in the
// writes.
void FileSink::extend_almost_to(uint64_t size) {
  if (size > size_ + 1)
    leaves_holes_ =
        uninterrupted([&] { return ftruncate(file_.number(), static_cast<off_t>(size - 1)); }) == 0;
}

void FileSink::allocate(uint64_t offset, uint64_t size) const {
  // This extends the file too, so it stops one byte short. If it fails, the writes will say why.
  if (file_system_.gains_from_preallocation)
    fallocate(file_.number(), 0, static_cast<off_t>(offset), static_cast<off_t>(size - 1));
}

}  // namespace gcmcrypt::cmd
