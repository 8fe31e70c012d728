#include "tunnel/archive.h"

#include <algorithm>

#include "base/error.h"

namespace gcmcrypt::tunnel {
namespace {

// Over a million years, in milliseconds: no sum of a few overflows.
constexpr int64_t kLongest = int64_t{1} << 56;

}  // namespace

void Archive::require(bool condition) const {
  if (is_loading() && !condition) throw Error(Failure::kDamaged, "the saved state is damaged");
}

ByteView Archive::take(size_t size) {
  require(size <= in_.size());
  const ByteView taken = in_.first(size);
  in_ = in_.subspan(size);
  return taken;
}

// LEB128: seven bits a byte, the lowest first.
uint64_t Archive::varint(uint64_t value, uint64_t most) {
  if (!is_loading()) {
    uint64_t rest = value;
    for (; rest >= 0x80; rest >>= 7) out_->push_back(static_cast<uint8_t>(rest | 0x80));
    out_->push_back(static_cast<uint8_t>(rest));
    return value;
  }
  uint64_t loaded = 0;
  for (unsigned shift = 0;; shift += 7) {
    const uint64_t byte = take(1)[0];
    require(shift < 63 || byte <= 1);
    loaded |= (byte & 0x7f) << shift;
    if (byte < 0x80) break;
  }
  require(loaded <= most);
  return loaded;
}

void Archive::duration(Duration& value) {
  int64_t count = std::min<int64_t>(value.count(), kLongest);
  number(count, kLongest);
  if (is_loading()) value = Duration(count);
}

void Archive::time(Time& value) {
  enum class When : uint8_t { kNotAtAll, kPast, kFuture };
  When when = value == kNever ? When::kNotAtAll : value <= now_ ? When::kPast : When::kFuture;
  number(when, When::kFuture);
  if (when == When::kNotAtAll) {
    value = kNever;
    return;
  }
  Duration distance = is_loading() ? Duration() : std::chrono::abs(value - now_);
  duration(distance);
  if (is_loading()) value = when == When::kPast ? now_ - distance : now_ + distance;
}

void Archive::fixed(MutableBytes bytes) {
  if (is_loading()) {
    std::ranges::copy(take(bytes.size()), bytes.begin());
  } else {
    append(*out_, bytes);
  }
}

ByteView Archive::sized(ByteView bytes, size_t most) {
  size_t size = bytes.size();
  number(size, most);
  if (is_loading()) return take(size);
  append(*out_, bytes);
  return bytes;
}

void Archive::text(std::string& value) {
  const ByteView bytes = sized(as_bytes(value), SIZE_MAX);
  if (is_loading()) value = as_text(bytes);
}

}  // namespace gcmcrypt::tunnel
