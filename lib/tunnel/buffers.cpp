#include "tunnel/buffers.h"

#include <algorithm>
#include <utility>

#include "tunnel/resume.h"

namespace gcmcrypt::tunnel {
namespace {

// Below this, asking a sink for its room costs more than it saves.
constexpr size_t kLittleHeld = 4 * kMiB;
// Above this its answer is not trusted far: a system that is short of memory takes less than it promised.
constexpr size_t kMuchHeld = 32 * kMiB;
constexpr size_t kLargestBlock = 64 * kKiB;

}  // namespace

size_t Budget::allowance(size_t share) const {
  return std::min(kLeastWindow + (kSize - std::min(kSize, used_ - share)) / 8, kLargestWindow);
}

void Budget::charge(size_t& share, uint64_t size) {
  used_ -= share;
  share = size > kLeastWindow ? size - kLeastWindow : 0;
  used_ += share;
}

std::span<const MutableBytes> ThreadMemory::bodies(size_t size) {
  size_t count = 0;
  for (; size > 0; ++count) {
    bodies_.at(count) = scratch().subspan(count * kMaxFrame + kBodyOffset, std::min(size, kMaxBody));
    size -= bodies_[count].size();
  }
  return std::span(bodies_).first(count);
}

size_t ThreadMemory::affordable(size_t wanted, Stream* sink) const {
  if (sink == nullptr) return 0;
  if (held_ < kLittleHeld) return wanted;
  return std::min({wanted, sink->room(), held_ < kMuchHeld ? wanted : kMaxBody});
}

bool ThreadMemory::may_overdraw(const void* flow, Time now) {
  auto* place = std::ranges::find_if(overdrafts_, [&](const auto& taken) { return taken.first == flow; });
  if (place == overdrafts_.end())
    place = std::ranges::find_if(overdrafts_, [&](const auto& taken) { return taken.second <= now; });
  if (place == overdrafts_.end() || held_ >= kMuchHeld) return false;
  *place = {flow, now + std::chrono::seconds(1)};
  return true;
}

std::unique_ptr<uint8_t[]> ThreadMemory::take_block(size_t capacity) {
  if (capacity == kLargestBlock && free_count_ != 0) return std::move(free_blocks_[--free_count_]);
  return std::make_unique_for_overwrite<uint8_t[]>(capacity);
}

void ThreadMemory::return_block(std::unique_ptr<uint8_t[]> block, size_t capacity) {
  if (capacity == kLargestBlock && free_count_ < free_blocks_.size())
    free_blocks_[free_count_++] = std::move(block);
}

void ThreadMemory::trim() {
  while (free_count_ != 0) free_blocks_[--free_count_].reset();
}

void Backlog::copy(size_t offset, MutableBytes out) const {
  for (auto block = blocks_.begin(); !out.empty(); ++block) {
    const size_t skipped = std::min(offset, block->view().size());
    const size_t size = std::min(out.size(), block->view().size() - skipped);
    std::copy_n(block->view().data() + skipped, size, out.data());
    offset -= skipped;
    out = out.subspan(size);
  }
}

SecretBytes Backlog::bytes() const {
  SecretBytes all(size_);
  copy(0, all);
  return all;
}

void Backlog::append(ByteView bytes) {
  while (!bytes.empty()) {
    if (blocks_.empty() || blocks_.back().end == blocks_.back().capacity) {
      // Blocks grow with the queue, so that small appends do not make many.
      const size_t wanted = std::max(bytes.size(), size_ / 4);
      const size_t capacity = wanted >= kMaxBody ? kLargestBlock : wanted;
      blocks_.push_back({memory_->take_block(capacity), capacity});
      memory_->hold(capacity);
    }
    Block& last = blocks_.back();
    const size_t size = std::min(bytes.size(), last.capacity - last.end);
    std::copy_n(bytes.data(), size, last.bytes.get() + last.end);
    last.end += size;
    size_ += size;
    bytes = bytes.subspan(size);
  }
}

void Backlog::prepend(ByteView bytes) {
  Backlog front(*memory_);
  front.append(bytes);
  blocks_.splice(blocks_.begin(), front.blocks_);
  size_ += std::exchange(front.size_, 0);
}

void Backlog::remove_front(size_t size) {
  size_ -= size;
  while (size != 0) {
    Block& first = blocks_.front();
    const size_t removed = std::min(size, first.end - first.begin);
    first.begin += removed;
    size -= removed;
    if (first.begin != first.end) return;
    if (memory_ != nullptr) {
      memory_->release(first.capacity);
      memory_->return_block(std::move(first.bytes), first.capacity);
    }
    blocks_.pop_front();
  }
}

int Backlog::write(Stream* stream, std::span<const ByteView> pieces) {
  Transfer done;
  if (stream != nullptr && empty()) done = stream->write(pieces);
  if (done.error != 0) return done.error;
  for (const ByteView piece : pieces) {
    const size_t skipped = std::min(done.size, piece.size());
    done.size -= skipped;
    append(piece.subspan(skipped));
  }
  return 0;
}

Transfer Backlog::flush(Stream& stream) {
  std::array<ByteView, Stream::kMaxPieces> pieces;
  size_t count = 0;
  for (auto block = blocks_.begin(); block != blocks_.end() && count < pieces.size(); ++block)
    pieces[count++] = block->view();
  const Transfer done = stream.write(std::span(pieces).first(count));
  remove_front(done.size);
  return done;
}

void Backlog::move_to(ThreadMemory* memory) {
  for (const Block& block : blocks_) {
    if (memory_ != nullptr) memory_->release(block.capacity);
    if (memory != nullptr) memory->hold(block.capacity);
  }
  memory_ = memory;
}

}  // namespace gcmcrypt::tunnel
