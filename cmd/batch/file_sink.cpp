#include "cmd/batch/file_sink.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace gcmcrypt::cmd {
namespace {

constexpr size_t kBlockSize = 4 * kKiB;
constexpr size_t kSmallestAllocation = 128 * kKiB;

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
  if (leaves_holes_ && measure_run(size_, bytes, false) != bytes.size()) extend_to(size_ + bytes.size());
  write_at(size_, bytes);
  size_ += bytes.size();
}

std::optional<uint64_t> FileSink::reserve(uint64_t size) {
  if (!file_system_.writes_out_of_order) return std::nullopt;
  if (leaves_holes_) {
    extend_to(size_ + size);
  } else {
    allocate(size_, size);
  }
  return std::exchange(size_, size_ + size);
}

void FileSink::write_at(uint64_t offset, ByteView bytes) {
  if (!leaves_holes_) return file_.write_at(offset, bytes);
  while (!bytes.empty()) {
    const size_t data = measure_run(offset, bytes, false);
    if (data >= kSmallestAllocation) allocate(offset, data);
    file_.write_at(offset, bytes.first(data));
    const size_t taken = data + measure_run(offset + data, bytes.subspan(data), true);
    offset += taken;
    bytes = bytes.subspan(taken);
  }
}

// What cannot grow without being written cannot have holes. If the cause is another, the writes will say so.
void FileSink::extend_to(uint64_t size) {
  leaves_holes_ = uninterrupted([&] { return ftruncate(file_.number(), static_cast<off_t>(size)); }) == 0;
}

void FileSink::allocate(uint64_t offset, uint64_t size) const {
  // If it fails, the writes will say why.
  if (file_system_.gains_from_preallocation)
    fallocate(file_.number(), 0, static_cast<off_t>(offset), static_cast<off_t>(size));
}

}  // namespace gcmcrypt::cmd
