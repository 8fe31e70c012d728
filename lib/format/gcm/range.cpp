#include "format/gcm/range.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/path.h"

namespace gcmcrypt::format {
namespace {

uint64_t end_of(uint64_t start, uint64_t length) { return start + std::min(length, ~start); }

// Writes what chunk `number` holds of the data from `start` up to `end`.
void write_part(io::Sink& out, uint64_t number, ByteView chunk, uint64_t start, uint64_t end) {
  const uint64_t first = number * kChunkSize;
  const auto within = [&](uint64_t position) {
    return std::clamp(position, first, first + chunk.size()) - first;
  };
  out.write(chunk.first(within(end)).subspan(within(start)));
}

void seek_range(io::Source& source, uint64_t size, RecordOpener opener, Range range, io::Sink& out) {
  SecretBytes buffer(kRecordSize);
  const auto open = [&](uint64_t number) {
    const size_t record_size = source.read_at(opener.offset_of(number), buffer);
    return opener.open(number, ByteView(buffer).first(record_size), buffer);
  };

  const uint64_t data_size = data_size_of(size - std::min(size, opener.offset_of(0)));
  const uint64_t start = range.from_end ? data_size - std::min(range.start, data_size) : range.start;
  const uint64_t end = std::min(end_of(start, range.length), data_size);
  // Only the last record proves where the data ends.
  if ((range.from_end || end == data_size) && open(data_size / kChunkSize).size() != data_size % kChunkSize) {
    throw Error(Failure::kSystem, source.name() + ": the file changed while it was read");
  }
  for (uint64_t number = start / kChunkSize; start < end && number * kChunkSize < end; ++number) {
    write_part(out, number, open(number), start, end);
  }
}

void stream_range(io::Source& source, RecordOpener opener, Range range, io::Sink& out) {
  const uint64_t end = end_of(range.start, range.length);
  SecretBytes buffer(kRecordSize);
  for (uint64_t number = 0; number * kChunkSize <= end; ++number) {
    const ByteView record = ByteView(buffer).first(source.read(buffer));
    const bool is_last = record.size() < kRecordSize;
    const uint64_t first = number * kChunkSize;
    const uint64_t past = first + data_size_of(record.size());
    const bool touched = std::max(first, range.start) < std::min(past, end);
    if (touched || (is_last && end >= past)) {
      write_part(out, number, opener.open(number, record, buffer), range.start, end);
    }
    if (is_last) return;
  }
}

File spool(io::Source& source) {
  const char* directory = std::getenv("TMPDIR");
  std::string path =
      join_path(directory != nullptr && *directory != 0 ? directory : "/tmp", "gcmcrypt-XXXXXX");
  Descriptor descriptor(mkostemp(path.data(), O_CLOEXEC));
  if (!descriptor || unlink(path.c_str()) != 0) throw file_error(path, "cannot make a temporary file");
  File copy(std::move(descriptor), source.name() + " (its temporary copy)");
  for (ByteView part; !(part = source.peek(1)).empty(); source.consume(part.size())) {
    copy.write_at(source.position(), part);
  }
  return copy;
}

}  // namespace

void decrypt_range(const UnlockedFile& file, Range range, io::Sink& out) {
  io::Source& source = file.records();
  if (const auto size = source.size()) return seek_range(source, *size, file.opener(), range, out);
  if (!range.from_end) return stream_range(source, file.opener(), range, out);
  io::FileSource copy(spool(source));
  seek_range(copy, source.position(), file.opener(), range, out);
}

}  // namespace gcmcrypt::format
