// Memory between two inaccessible pages, so that a stray read or write ends the test.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "base/bytes.h"

namespace gcmcrypt::test {

// Where data lies: `gap` bytes from the guard page on one side.
struct Position {
  bool at_end;
  size_t gap = 0;
};

class GuardedBuffer {
 public:
  static constexpr size_t kCapacity = 2 * kMiB;

  GuardedBuffer() {
    void* pages = mmap(nullptr, kCapacity + 2 * page_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) throw std::runtime_error("mmap failed");
    begin_ = static_cast<uint8_t*>(pages) + page_;
    if (mprotect(begin_, kCapacity, PROT_READ | PROT_WRITE) != 0) throw std::runtime_error("mprotect failed");
  }
  GuardedBuffer(const GuardedBuffer&) = delete;
  GuardedBuffer& operator=(const GuardedBuffer&) = delete;
  ~GuardedBuffer() { munmap(begin_ - page_, kCapacity + 2 * page_); }

  // Fills the space, and margins around it where there is no guard page, with a known byte.
  MutableBytes reserve(size_t size, Position position) {
    const size_t start = position.at_end ? kCapacity - position.gap - size : position.gap;
    const size_t end = start + size;
    before_ = {begin_ + start - std::min(start, kMargin), begin_ + start};
    after_ = {begin_ + end, std::min(kCapacity - end, kMargin)};
    std::memset(before_.data(), kFiller, before_.size() + size + after_.size());
    return {begin_ + start, size};
  }

  MutableBytes hold(ByteView bytes, Position position) {
    const MutableBytes space = reserve(bytes.size(), position);
    std::copy(bytes.begin(), bytes.end(), space.begin());
    return space;
  }

  bool margins_intact() const { return is_filler(before_) && is_filler(after_); }

 private:
  static constexpr size_t kMargin = 128;
  static constexpr uint8_t kFiller = 0xa5;

  static bool is_filler(ByteView bytes) {
    return std::all_of(bytes.begin(), bytes.end(), [](uint8_t byte) { return byte == kFiller; });
  }

  size_t page_ = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  uint8_t* begin_;
  MutableBytes before_, after_;
};

}  // namespace gcmcrypt::test
