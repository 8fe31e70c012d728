#include "format/gcm/salvage.h"

#include <algorithm>

#include "format/gcm/last_record.h"

namespace gcmcrypt::format {
namespace {

constexpr size_t kMostHeld = 16;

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

// A run of records that do not verify as they stand. One of its first may be the last record, with other
// bytes after it.
class Failures {
 public:
  Failures(RecordOpener& opener, io::Sink& out, const std::function<void(const Gap&)>& report)
      : opener_(opener), out_(out), report_(report) {}

  void add(uint64_t number, ByteView record) {
    if (count_++ == 0) first_ = number;
    if (held_.size() < kMostHeld) held_.emplace_back(record.begin(), record.end());
  }

  // Ends the run after this many of its records, which become zeros.
  void write_gap(uint64_t records) {
    static const Bytes kZeros(kChunkSize);
    for (uint64_t written = 0; written < records; ++written) out_.write(kZeros);
    if (records != 0) report_({first_ * kChunkSize, records * kChunkSize});
    count_ = 0;
    held_.clear();
  }

  // If one of the first `most` is the last record, writes all up to its end.
  bool finish_with_last_record(size_t most, MutableBytes buffer) {
    for (size_t index = 0; index < std::min(most, held_.size()); ++index) {
      if (const auto chunk = open_as_last_record(opener_, first_ + index, held_[index], buffer)) {
        write_gap(index);
        out_.write(*chunk);
        return true;
      }
    }
    return false;
  }

  uint64_t count() const { return count_; }

 private:
  RecordOpener& opener_;
  io::Sink& out_;
  const std::function<void(const Gap&)>& report_;
  uint64_t first_ = 0;
  uint64_t count_ = 0;
  std::vector<Bytes> held_;
};

}  // namespace

SalvageEnd salvage(const UnlockedFile& file, io::Sink& out, const std::function<void(const Gap&)>& report) {
  io::Source& source = file.records();
  const std::optional<uint64_t> source_size = source.size();
  RecordOpener opener = file.opener();
  Bytes bytes(kRecordSize);
  SecretBytes buffer(kChunkSize);
  Failures failures(opener, out, report);
  SalvageEnd end;
  const std::optional<Error> header_damage = file.damage();
  if (header_damage) {
    end.damage = source.damaged(
        "damaged: the commitment that ends its header does not verify; the records that do were written");
  }

  for (uint64_t number = 0;; ++number) {
    const size_t size = source_size ? read_record_at(source, *source_size, opener.offset_of(number), bytes)
                                    : read_next_record(source, bytes, end.damage);
    const ByteView record = ByteView(bytes).first(size);
    const bool has_ended = size < kRecordSize;
    if (const auto chunk = opener.try_open(number, record, buffer)) {
      failures.write_gap(failures.count());
      out.write(*chunk);
      if (has_ended) return end;
      continue;
    }
    failures.add(number, record);
    // Looking for a last record among the failed ones is slow, so it waits until the input ends. One earlier
    // try avoids reading all of a large disk that holds a small file.
    const size_t candidates = has_ended ? kMostHeld : failures.count() == kMostHeld ? 1 : 0;
    end.has_trailing_bytes = failures.finish_with_last_record(candidates, buffer);
    if (end.has_trailing_bytes) return end;
    if (has_ended && header_damage && failures.count() == number + 1)
      throw Error(Failure::kDamaged, header_damage->what(), "get another copy: no record verifies either");
    if (has_ended) {
      failures.write_gap(failures.count() - 1);
      report({number * kChunkSize, std::nullopt});
      return end;
    }
  }
}

}  // namespace gcmcrypt::format
