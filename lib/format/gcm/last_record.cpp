#include "format/gcm/last_record.h"

#include <algorithm>

namespace gcmcrypt::format {

std::optional<MutableBytes> open_as_last_record(RecordOpener& opener, uint64_t number, ByteView bytes,
                                                MutableBytes buffer) {
  for (size_t size = cipher::kTagSize; size <= std::min(bytes.size(), kRecordSize - 1); ++size) {
    if (const auto chunk = opener.try_open(number, bytes.first(size), buffer)) return chunk;
  }
  return std::nullopt;
}

void end_device_at_last_record(io::Source& device, RecordOpener opener) {
  Bytes record(kRecordSize);
  SecretBytes buffer(kChunkSize);
  const auto read = [&](uint64_t number) -> ByteView {
    try {
      return ByteView(record).first(device.read_at(opener.offset_of(number), record));
    } catch (const Error&) {
      return {};  // a bad sector may lie past the end, where it does not matter
    }
  };

  // The full records are the ones that verify: what lies after them is not under this key.
  uint64_t low = 0;
  uint64_t high = device.size().value_or(0) / kRecordSize;
  while (low < high) {
    const uint64_t middle = low + (high - low) / 2;
    const ByteView bytes = read(middle);
    if (bytes.size() == kRecordSize && opener.try_open(middle, bytes, buffer)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  const auto chunk = open_as_last_record(opener, low, read(low), buffer);
  if (!chunk) return;
  device.end_at(opener.offset_of(low) + chunk->size() + cipher::kTagSize);
  device.seek(device.position());  // drops what was read ahead
}

}  // namespace gcmcrypt::format
