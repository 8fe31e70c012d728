#include "tunnel/archive.h"

#include <algorithm>
#include <bit>

#include "base/error.h"

namespace gcmcrypt::tunnel {
namespace {

// Over a million years: no sum of a few overflows.
constexpr Duration kLongest{int64_t{1} << 56};
constexpr size_t kSizeOfSize = sizeof(uint64_t);
constexpr size_t kUsualFields = 40;

ByteView take(ByteView& in, uint64_t size) {
  require_intact(size <= in.size());
  return std::exchange(in, in.subspan(size)).first(size);
}

}  // namespace

void require_intact(bool condition) {
  if (!condition) throw Error(Failure::kDamaged, "the saved state is damaged");
}

ByteView after_version(ByteView bytes) {
  const uint8_t version = take(bytes, 1)[0];
  if (version > kStateVersion) throw Error(Failure::kDamaged, "the saved state is of a later version");
  require_intact(version == kStateVersion);
  return bytes;
}

Archive::Archive(ByteView in, Time now) : now_(now) {
  fields_.reserve(kUsualFields);
  while (!in.empty()) {
    const std::string_view name = as_text(take(in, take(in, 1)[0]));
    fields_.emplace_back(name, take(in, load_big_endian<uint64_t>(take(in, kSizeOfSize).data())));
  }
}

size_t Archive::begin_field(std::string_view name) {
  const size_t start = out_->size();
  out_->resize(start + 1 + name.size() + kSizeOfSize);
  (*out_)[start] = static_cast<uint8_t>(name.size());
  std::copy_n(name.data(), name.size(), out_->data() + start + 1);
  return out_->size();
}

void Archive::end_field(size_t start) {
  std::ranges::copy(big_endian<uint64_t>(out_->size() - start), out_->data() + start - kSizeOfSize);
}

std::optional<ByteView> Archive::find(std::string_view name) const {
  for (const auto& field : fields_) {
    if (field.first == name) return field.second;
  }
  return std::nullopt;
}

void Archive::code_number(uint64_t& value, ByteView in) {
  if (!is_loading())
    return append(*out_,
                  ByteView(big_endian(value)).subspan(static_cast<size_t>(std::countl_zero(value)) / 8));
  require_intact(in.size() <= sizeof value);
  value = 0;
  for (const uint8_t byte : in) value = value << 8 | byte;
}

void Archive::code(Duration& value, ByteView in) {
  int64_t count = std::clamp(value, Duration(), kLongest).count();
  code(count, in);
  require_intact(count >= 0 && count <= kLongest.count());
  if (is_loading()) value = Duration(count);
}

void Archive::time(std::string_view name, Time& value) {
  int64_t distance = (value == kNever ? kNever : std::clamp(value - now_, -kLongest, kLongest)).count();
  if (!(*this)(name, distance) || !is_loading()) return;
  const Duration loaded(distance);
  require_intact(loaded == kNever || (loaded >= -kLongest && loaded <= kLongest));
  value = loaded == kNever ? kNever : now_ + loaded;
}

}  // namespace gcmcrypt::tunnel
