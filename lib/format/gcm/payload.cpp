#include "format/gcm/payload.h"

#include "keys/derive.h"

namespace gcmcrypt::format {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kScheme = "c2sp.org/chunked-encryption@v1+AEAD_AES_256_GCM\0"sv;

size_t chunk_size_of(size_t record_size) { return record_size - std::min(record_size, cipher::kTagSize); }

}  // namespace

PayloadKey::PayloadKey(const FileKey& file_key, ByteView salt, const Header& header) {
  keys::hkdf_expand_sha512(file_key, {as_bytes(kScheme), salt, keys::sha512({header.bytes()})}, material_);
}

cipher::RecordCipher PayloadKey::cipher() const {
  const ByteView material = material_;
  return {material.first<32>(), material.subspan<32, 12>()};
}

void RecordSealer::seal(uint64_t number, ByteView chunk, MutableBytes record) {
  if (number >= kMaxRecords) throw Error(Failure::kSystem, name_ + ": too large: a file holds under 4 PiB");
  cipher_.seal(number, chunk, record);
}

std::optional<MutableBytes> RecordOpener::try_open(uint64_t number, ByteView record, MutableBytes buffer) {
  const MutableBytes chunk = buffer.first(chunk_size_of(record.size()));
  if (number >= kMaxRecords || !cipher_.open(number, record, chunk)) return std::nullopt;
  return chunk;
}

MutableBytes RecordOpener::open(uint64_t number, ByteView record, MutableBytes buffer) {
  if (const auto chunk = try_open(number, record, buffer)) return *chunk;
  if (record.size() < cipher::kTagSize) throw no_last_record(name_, offset_of(number) + record.size());
  const char* what = record.size() == kRecordSize ? "damaged or tampered with: the record"
                                                  : "truncated, extended or damaged: the last record";
  throw Error(Failure::kDamaged,
              name_ + ": " + what + " at byte " + std::to_string(offset_of(number)) + " does not verify",
              Reason::kDamagedRecord);
}

io::Conversion sealing(const RecordSealer& sealer) {
  const auto make_step = [sealer] {
    return [own = sealer](uint64_t number, ByteView chunk, MutableBytes record) mutable {
      own.seal(number, chunk, record);
    };
  };
  return {kChunkSize, kRecordSize, make_step};
}

io::Conversion opening(const RecordOpener& opener) {
  const auto make_step = [opener] {
    return [own = opener](uint64_t number, ByteView record, MutableBytes chunk) mutable {
      own.open(number, record, chunk);
    };
  };
  return {kRecordSize, kChunkSize, make_step};
}

uint64_t data_size_of(uint64_t records_size) {
  return records_size / kRecordSize * kChunkSize + chunk_size_of(records_size % kRecordSize);
}

Error no_last_record(const std::string& name, uint64_t end) {
  return Error(Failure::kDamaged,
               name + ": truncated: it ends at byte " + std::to_string(end) + " without its last record",
               Reason::kDamagedRecord);
}

}  // namespace gcmcrypt::format
