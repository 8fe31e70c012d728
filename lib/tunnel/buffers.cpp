#include "tunnel/buffers.h"

#include <algorithm>

namespace gcmcrypt::tunnel {
namespace {

// Below this, asking a sink for its room costs more than it saves.
constexpr size_t kLittleHeld = 4 * kMiB;
// Above this its answer is not trusted far: a system that is short of memory takes less than it promised.
constexpr size_t kMuchHeld = 32 * kMiB;

}  // namespace

std::span<const MutableBytes> Workspace::bodies(size_t size) {
  size_t count = 0;
  for (; size > 0; ++count) {
    bodies_.at(count) = scratch().subspan(count * kMaxFrame + kBodyOffset, std::min(size, kMaxBody));
    size -= bodies_[count].size();
  }
  return std::span(bodies_).first(count);
}

size_t Workspace::affordable(size_t wanted, Stream* sink) const {
  if (sink == nullptr) return 0;
  if (held_ < kLittleHeld) return wanted;
  return std::min({wanted, sink->room(), held_ < kMuchHeld ? wanted : kMaxBody});
}

void Backlog::reallocate(size_t capacity, size_t room_in_front) {
  std::unique_ptr<uint8_t[]> larger(new uint8_t[capacity]);
  std::ranges::copy(view(), larger.get() + room_in_front);
  end_ = room_in_front + size();
  begin_ = room_in_front;
  bytes_ = std::move(larger);
  workspace_.held_ += capacity - capacity_;
  capacity_ = capacity;
}

void Backlog::reserve(size_t more) {
  if (more > capacity_ - end_) reallocate(size() + std::max(more, size() / 4), 0);
}

void Backlog::append(ByteView bytes) {
  reserve(bytes.size());
  std::ranges::copy(bytes, bytes_.get() + end_);
  end_ += bytes.size();
}

void Backlog::prepend(ByteView bytes) {
  if (bytes.size() > begin_) reallocate(bytes.size() + size(), bytes.size());
  begin_ -= bytes.size();
  std::ranges::copy(bytes, bytes_.get() + begin_);
}

void Backlog::remove_front(size_t size) {
  begin_ += size;
  if (empty()) clear();
}

void Backlog::clear() {
  workspace_.held_ -= capacity_;
  bytes_.reset();
  capacity_ = begin_ = end_ = 0;
}

void Backlog::archive(Archive& archive, size_t most) {
  const ByteView bytes = archive.sized(view(), most);
  if (archive.is_loading()) append(bytes);
}

int Outbox::write(Stream* stream, std::span<const ByteView> pieces) {
  Transfer done;
  if (stream != nullptr && empty()) done = stream->write(pieces);
  if (done.error != 0) return done.error;
  size_t total = 0;
  for (const ByteView piece : pieces) total += piece.size();
  if (done.size == total) return 0;

  reserve(total - done.size);
  for (const ByteView piece : pieces) {
    const size_t skipped = std::min(done.size, piece.size());
    done.size -= skipped;
    append(piece.subspan(skipped));
  }
  return 0;
}

Transfer Outbox::flush(Stream& stream) {
  const ByteView rest = view();
  const Transfer done = stream.write({&rest, 1});
  remove_front(done.size);
  return done;
}

}  // namespace gcmcrypt::tunnel
