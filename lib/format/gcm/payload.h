// The records that follow the header: Cobblestone-256 (c2sp.org/chunked-encryption).
#pragma once

#include "cipher/record_cipher.h"
#include "format/gcm/slots/kind.h"
#include "io/pipeline.h"

namespace gcmcrypt::format {

inline constexpr size_t kChunkSize = 16384;
inline constexpr size_t kRecordSize = kChunkSize + cipher::kTagSize;
inline constexpr uint64_t kMaxRecords = uint64_t{1} << 38;

class PayloadKey {
 public:
  PayloadKey() = default;
  PayloadKey(const FileKey& file_key, ByteView salt, const Header& header);

  cipher::RecordCipher cipher() const;
  // Binds the file key and the whole header.
  ByteView commitment() const { return ByteView(material_).last(kCommitmentSize); }

 private:
  Secret<32 + 12 + kCommitmentSize> material_;
};

// One for each thread. Errors start with `name`, which must outlive it.
class RecordSealer {
 public:
  RecordSealer(const PayloadKey& key, const std::string& name) : cipher_(key.cipher()), name_(name) {}
  void seal(uint64_t number, ByteView chunk, MutableBytes record);

 private:
  cipher::RecordCipher cipher_;
  const std::string& name_;
};

// One for each thread. `start` is where record 0 stands in the file.
class RecordOpener {
 public:
  RecordOpener(const PayloadKey& key, const std::string& name, uint64_t start)
      : cipher_(key.cipher()), name_(name), start_(start) {}

  // A short record is the last. Returns the front of `buffer`, which may start where `record` does.
  // Empty, leaving no plaintext, unless it verifies.
  std::optional<MutableBytes> try_open(uint64_t number, ByteView record, MutableBytes buffer);
  // The same, but a failure is Failure::kDamaged.
  MutableBytes open(uint64_t number, ByteView record, MutableBytes buffer);

  uint64_t offset_of(uint64_t number) const { return start_ + number * kRecordSize; }

 private:
  cipher::RecordCipher cipher_;
  const std::string& name_;
  uint64_t start_;
};

// For a pipeline or a converter, each of whose threads gets a copy.
io::Conversion sealing(const RecordSealer& sealer);
io::Conversion opening(const RecordOpener& opener);

// How much data records of this total size would hold. A cut tag counts for nothing.
uint64_t data_size_of(uint64_t records_size);
Error no_last_record(const std::string& name, uint64_t end);

}  // namespace gcmcrypt::format
