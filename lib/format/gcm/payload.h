// The records that follow the header: Cobblestone-256 (c2sp.org/chunked-encryption).
#pragma once

#include "cipher/record_cipher.h"
#include "format/gcm/slots.h"

namespace gcmcrypt::format {

inline constexpr size_t kChunkSize = 16384;
inline constexpr size_t kRecordSize = kChunkSize + cipher::kTagSize;
inline constexpr uint64_t kMaxRecords = uint64_t{1} << 38;
inline constexpr size_t kPayloadSaltSize = 24;
inline constexpr size_t kCommitmentSize = 32;

class PayloadKey {
 public:
  PayloadKey(const FileKey& file_key, ByteView salt, const Header& header);

  cipher::RecordCipher cipher() const;
  // Binds the file key and the whole header.
  ByteView commitment() const { return ByteView(material_).last(kCommitmentSize); }

 private:
  Secret<32 + 12 + kCommitmentSize> material_;
};

// One for each thread. Errors name `source`.
class RecordSealer {
 public:
  RecordSealer(const PayloadKey& key, const io::Source& source) : cipher_(key.cipher()), source_(source) {}
  void seal(uint64_t number, ByteView chunk, MutableBytes record);

 private:
  cipher::RecordCipher cipher_;
  const io::Source& source_;
};

// One for each thread. `start` is where record 0 stands in `source`.
class RecordOpener {
 public:
  RecordOpener(const PayloadKey& key, const io::Source& source, uint64_t start)
      : cipher_(key.cipher()), source_(source), start_(start) {}

  // A short record is the last. Returns the front of `buffer`, which may start where `record` does.
  // Gives nothing, and leaves no plaintext, unless it verifies.
  std::optional<MutableBytes> try_open(uint64_t number, ByteView record, MutableBytes buffer);
  // The same, but a failure is Failure::kDamaged.
  MutableBytes open(uint64_t number, ByteView record, MutableBytes buffer);

  uint64_t offset_of(uint64_t number) const { return start_ + number * kRecordSize; }

 private:
  cipher::RecordCipher cipher_;
  const io::Source& source_;
  uint64_t start_;
};

// How much data records of this total size would hold. A cut tag counts for nothing.
uint64_t data_size_of(uint64_t records_size);
Error no_last_record(const io::Source& source, uint64_t end);

}  // namespace gcmcrypt::format
