#include "tunnel/buffers.h"

#include <algorithm>
#include <utility>

namespace gcmcrypt::tunnel {

Bytes Workspace::borrow() {
  if (spare_.empty()) return {};
  Bytes buffer = std::move(spare_.back());
  spare_.pop_back();
  return buffer;
}

void Workspace::give_back(Bytes& buffer) {
  constexpr size_t kMaxSpare = 8;
  Bytes returned = std::exchange(buffer, {});
  returned.clear();
  if (returned.capacity() != 0 && spare_.size() < kMaxSpare) spare_.push_back(std::move(returned));
}

MutableBytes Workspace::hold(Bytes& buffer) {
  give_back(held_);
  held_.swap(buffer);
  return held_;
}

std::optional<MutableBytes> FrameReader::next(MutableBytes& input, Workspace& workspace) {
  for (; length_size_ < kLengthSize; ++length_size_) {
    if (input.empty()) return std::nullopt;
    length_[length_size_] = input[0];
    input = input.subspan(1);
  }
  const size_t size = load_big_endian<uint16_t>(length_.data());
  const MutableBytes piece = input.first(std::min(size - partial_.size(), input.size()));
  input = input.subspan(piece.size());
  if (piece.size() == size) {
    length_size_ = 0;
    return piece;
  }
  if (piece.empty()) return std::nullopt;
  if (partial_.empty()) partial_ = workspace.borrow();
  append(partial_, piece);
  if (partial_.size() < size) return std::nullopt;
  length_size_ = 0;
  return workspace.hold(partial_);
}

int Outbox::write(Stream* stream, std::span<const ByteView> pieces) {
  Transfer done;
  if (stream != nullptr && empty()) done = stream->write(pieces);
  if (done.error != 0) return done.error;
  size_t total = 0;
  for (const ByteView piece : pieces) total += piece.size();
  if (done.size == total) return 0;

  if (empty()) bytes_ = workspace_.borrow();
  bytes_.reserve(bytes_.size() + total - done.size);
  for (const ByteView piece : pieces) {
    const size_t skipped = std::min(done.size, piece.size());
    done.size -= skipped;
    append(bytes_, piece.subspan(skipped));
  }
  return 0;
}

Transfer Outbox::flush(Stream& stream) {
  const ByteView rest = ByteView(bytes_).subspan(written_);
  const Transfer done = stream.write({&rest, 1});
  written_ += done.size;
  if (written_ == bytes_.size()) clear();
  return done;
}

void Outbox::clear() {
  workspace_.give_back(bytes_);
  written_ = 0;
}

}  // namespace gcmcrypt::tunnel
