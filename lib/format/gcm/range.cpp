#include "format/gcm/range.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/path.h"

namespace gcmcrypt::format {
namespace {

// A MiB of data touches this many, wherever it starts.
constexpr uint64_t kRecordsPerFetch = kMiB / kChunkSize + 1;

// Fills a buffer from its start.
class BufferSink : public io::Sink {
 public:
  explicit BufferSink(MutableBytes buffer) : rest_(buffer) {}
  void write(ByteView bytes) override { rest_ = rest_.subspan(io::move_front(bytes, rest_)); }

 private:
  MutableBytes rest_;
};

uint64_t end_of(uint64_t start, uint64_t length) { return start + std::min(length, ~start); }

// Writes what chunk `number` holds of the data from `start` up to `end`, and returns how much that is.
size_t write_part(io::Sink& out, uint64_t number, ByteView chunk, uint64_t start, uint64_t end) {
  const uint64_t first = number * kChunkSize;
  const auto within = [&](uint64_t position) {
    return std::clamp(position, first, first + chunk.size()) - first;
  };
  const ByteView part = chunk.first(within(end)).subspan(within(start));
  out.write(part);
  return part.size();
}

uint64_t stated_data_size(uint64_t file_size, const RecordOpener& opener) {
  return data_size_of(file_size - std::min(file_size, opener.offset_of(0)));
}

Error changed_meanwhile(const io::Source& source) {
  return {Failure::kSystem, source.name() + ": the file changed while it was read"};
}

// Only the last record proves where the data ends.
void verify_last_record(const io::Source& source, RecordOpener& opener, uint64_t data_size) {
  const uint64_t number = data_size / kChunkSize;
  SecretBytes buffer(kRecordSize);
  const ByteView record = ByteView(buffer).first(source.read_at(opener.offset_of(number), buffer));
  if (opener.open(number, record, buffer).size() != data_size % kChunkSize) throw changed_meanwhile(source);
}

// Writes the data from `start` up to `end`, which is within it.
void read_part(const io::Source& source, RecordOpener opener, uint64_t start, uint64_t end, io::Sink& out) {
  if (start >= end) return;
  const uint64_t past = (end - 1) / kChunkSize + 1;
  uint64_t number = start / kChunkSize;
  // Not zeroed or wiped: it holds only ciphertext.
  const size_t capacity = std::min(past - number, kRecordsPerFetch) * kRecordSize;
  const auto storage = std::make_unique_for_overwrite<uint8_t[]>(capacity);
  SecretBytes buffer(kChunkSize);
  for (ByteView fetched; number < past; ++number) {
    if (fetched.empty()) {
      const MutableBytes room(storage.get(), std::min<uint64_t>((past - number) * kRecordSize, capacity));
      fetched = room.first(source.read_at(opener.offset_of(number), room));
    }
    const ByteView record = fetched.first(std::min(fetched.size(), kRecordSize));
    fetched = fetched.subspan(record.size());
    const ByteView chunk = opener.open(number, record, buffer);
    if (chunk.size() < std::min<uint64_t>(kChunkSize, end - number * kChunkSize))
      throw changed_meanwhile(source);
    write_part(out, number, chunk, start, end);
  }
}

uint64_t seek_range(const io::Source& source, uint64_t size, RecordOpener opener, Range range,
                    io::Sink& out) {
  const uint64_t data_size = stated_data_size(size, opener);
  const uint64_t start = range.from_end ? data_size - std::min(range.start, data_size) : range.start;
  const uint64_t end = std::min(end_of(start, range.length), data_size);
  if (range.from_end || end == data_size) verify_last_record(source, opener, data_size);
  read_part(source, opener, start, end, out);
  return end - std::min(start, end);
}

uint64_t stream_range(io::Source& source, RecordOpener opener, Range range, io::Sink& out) {
  const uint64_t end = end_of(range.start, range.length);
  SecretBytes buffer(kRecordSize);
  uint64_t written = 0;
  for (uint64_t number = 0; number * kChunkSize <= end; ++number) {
    const ByteView record = ByteView(buffer).first(source.read(buffer));
    const bool is_last = record.size() < kRecordSize;
    const uint64_t first = number * kChunkSize;
    const uint64_t past = first + data_size_of(record.size());
    const bool touched = std::max(first, range.start) < std::min(past, end);
    if (touched || (is_last && end >= past))
      written += write_part(out, number, opener.open(number, record, buffer), range.start, end);
    if (is_last) break;
  }
  return written;
}

File spool(io::Source& source, const std::string& directory) {
  std::string path = join_path(directory, "gcmcrypt-XXXXXX");
  Descriptor descriptor(mkostemp(path.data(), O_CLOEXEC));
  if (!descriptor || unlink(path.c_str()) != 0) throw file_error(path, "cannot make a temporary file");
  File copy(std::move(descriptor), source.name() + " (its temporary copy)");
  for (ByteView part; !(part = source.peek(1)).empty(); source.consume(part.size())) {
    copy.write_at(source.position(), part);
  }
  return copy;
}

}  // namespace

uint64_t decrypt_range(const UnlockedFile& file, Range range, io::Sink& out,
                       const std::string& spool_directory) {
  io::Source& source = file.records();
  if (const auto size = source.size()) return seek_range(source, *size, file.opener(), range, out);
  if (!range.from_end) return stream_range(source, file.opener(), range, out);
  io::FileSource copy(spool(source, spool_directory));
  return seek_range(copy, source.position(), file.opener(), range, out);
}

uint64_t verified_size(const UnlockedFile& file) {
  if (file.records().size()) return RandomAccess(file).size();
  SecretBytes buffer(kRecordSize);
  for (uint64_t number = 0;; ++number) {
    const ByteView record = ByteView(buffer).first(file.records().read(buffer));
    if (record.size() < kRecordSize)
      return number * kChunkSize + file.opener().open(number, record, buffer).size();
  }
}

RandomAccess::RandomAccess(const UnlockedFile& file) : file_(file) {
  const std::optional<uint64_t> file_size = file.records().size();
  if (!file_size) throw Error(Failure::kUsage, file.name() + ": armor can be read only in order", "", ESPIPE);
  RecordOpener opener = file.opener();
  size_ = stated_data_size(*file_size, opener);
  verify_last_record(file.records(), opener, size_);
}

size_t RandomAccess::read(uint64_t offset, MutableBytes buffer) const {
  const uint64_t start = std::min(offset, size_);
  const uint64_t end = std::min(end_of(start, buffer.size()), size_);
  BufferSink out(buffer);
  read_part(file_.records(), file_.opener(), start, end, out);
  return end - start;
}

}  // namespace gcmcrypt::format
