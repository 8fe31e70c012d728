#include "format/gcm/salvage.h"

#include <algorithm>

namespace gcmcrypt::format {
namespace {

// Returns the record's size. A bad sector reads as zeros, which cannot verify.
size_t read_record_at(const io::Source& source, uint64_t source_size, uint64_t offset,
                      MutableBytes record) try {
  return source.read_at(offset, record);
} catch (const Error&) {
  std::ranges::fill(record, 0);
  return std::min<uint64_t>(record.size(), source_size - std::min(offset, source_size));
}

// Armor that breaks off ends the stream there.
size_t read_next_record(io::Source& source, MutableBytes record, std::optional<Error>& broken_armor) {
  const uint64_t start = source.position();
  try {
    source.read(record);
  } catch (const Error& error) {
    if (error.failure() != Failure::kDamaged) throw;
    broken_armor = error;
  }
  return source.position() - start;
}

}  // namespace

std::optional<Error> salvage(const UnlockedFile& file, io::Sink& out,
                             const std::function<void(const Gap&)>& report) {
  io::Source& source = file.records();
  const std::optional<uint64_t> source_size = source.size();
  RecordOpener opener = file.opener();
  SecretBytes buffer(kRecordSize);
  const Bytes zeros(kChunkSize);
  uint64_t gap_size = 0;
  std::optional<Error> broken_armor;

  for (uint64_t number = 0;; ++number) {
    const size_t size = source_size ? read_record_at(source, *source_size, opener.offset_of(number), buffer)
                                    : read_next_record(source, buffer, broken_armor);
    const auto chunk = opener.try_open(number, ByteView(buffer).first(size), buffer);
    if (!chunk && size == kRecordSize) {
      out.write(zeros);
      gap_size += kChunkSize;
      continue;
    }
    const uint64_t position = number * kChunkSize;
    if (gap_size != 0) report({position - gap_size, gap_size});
    gap_size = 0;
    chunk ? out.write(*chunk) : report({position, std::nullopt});
    if (size < kRecordSize) return broken_armor;
  }
}

}  // namespace gcmcrypt::format
