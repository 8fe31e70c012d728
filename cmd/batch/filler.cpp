#include "cmd/batch/filler.h"

#include "format/gcm/reader.h"

namespace gcmcrypt::cmd {
namespace {

constexpr size_t kLongestPeek = 128 * kKiB;
// Measuring armor reads it through.
constexpr uint64_t kLargestArmorToMeasure = 1 * kMiB;
constexpr size_t kBase64Group = 3;

// What follows the header.
uint64_t payload_size(uint64_t data_size) {
  return format::kPayloadSaltSize + format::kCommitmentSize + data_size +
         (data_size / format::kChunkSize + 1) * cipher::kTagSize;
}

// Armor has lines of 64 characters and an LF, between its BEGIN and END lines.
uint64_t least_size_with_armor_over(uint64_t text_size) {
  constexpr uint64_t kFrameSize = kArmorBegin.size() + kArmorEnd.size() + 2;
  const uint64_t body = text_size - std::min(text_size, kFrameSize);
  const uint64_t groups = body / 65 * 16 + (std::max<uint64_t>(body % 65, 1) - 1) / 4;
  return groups * kBase64Group + 1;
}

size_t header_size_for(uint64_t data_size, uint64_t old_size, bool armor) {
  const uint64_t wanted = armor ? least_size_with_armor_over(old_size) : old_size + 1;
  const uint64_t header_size = wanted - std::min(wanted, payload_size(data_size));
  // An output that is so much smaller differs without filler.
  return header_size <= format::kMaxHeaderSize ? header_size : 0;
}

std::optional<uint64_t> size_of_rest(io::Source& source) {
  if (const auto size = source.size()) return *size - std::min(*size, source.position());
  const size_t seen = source.peek(kLongestPeek).size();
  return seen < kLongestPeek ? std::optional(seen) : std::nullopt;
}

}  // namespace

size_t header_size_to_exceed(const std::string& old_path, uint64_t old_size, io::Source* plaintext,
                             bool armor) {
  if (const auto size = plaintext != nullptr ? size_of_rest(*plaintext) : std::nullopt)
    return header_size_for(*size, old_size, armor);
  try {
    io::FileSource old(File::open(old_path, O_RDONLY | O_NONBLOCK));
    old.drop_fingerprint();
    format::Reader reader(old);
    if (reader.is_armored() && old_size > kLargestArmorToMeasure)
      return reader.header().bytes().size() + kBase64Group;
    return header_size_for(reader.measure_data(), old_size, armor);
  } catch (const Error&) {
    return 0;  // if the sizes turn out equal, the commit warns
  }
}

}  // namespace gcmcrypt::cmd
