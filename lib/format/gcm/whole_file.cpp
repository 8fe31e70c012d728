#include "format/gcm/whole_file.h"

#include "base/random.h"
#include "io/pipeline.h"

namespace gcmcrypt::format {
namespace {

// Draws a file key, and writes all that comes before record 0.
PayloadKey start_file(io::Sink& out, const Audience& audience) {
  FileKey file_key;
  fill_random(file_key);
  std::array<uint8_t, kPayloadSaltSize> salt{};
  fill_random(salt);
  const Header header = seal_header(file_key, audience);
  PayloadKey key(file_key, salt, header);

  Bytes start;
  for (const ByteView part : {header.bytes(), ByteView(salt), key.commitment()}) append(start, part);
  out.write(start);
  return key;
}

}  // namespace

void encrypt(io::Source& plaintext, io::Sink& out, const Audience& audience, unsigned threads) {
  const PayloadKey key = start_file(out, audience);
  const auto make_step = [&] {
    return [sealer = RecordSealer(key, plaintext)](uint64_t number, ByteView chunk,
                                                   MutableBytes record) mutable {
      sealer.seal(number, chunk, record);
    };
  };
  io::convert(plaintext, out, {kChunkSize, kRecordSize, make_step}, threads);
}

void decrypt(const UnlockedFile& file, io::Sink& out, unsigned threads) {
  const auto make_step = [&] {
    return [opener = file.opener()](uint64_t number, ByteView record, MutableBytes chunk) mutable {
      opener.open(number, record, chunk);
    };
  };
  io::convert(file.records(), out, {kRecordSize, kChunkSize, make_step}, threads);
}

void reencrypt(const UnlockedFile& file, io::Sink& out, const Audience& audience, unsigned threads) {
  const PayloadKey key = start_file(out, audience);
  const auto make_step = [&] {
    return [opener = file.opener(), sealer = RecordSealer(key, file.records())](
               uint64_t number, ByteView old_record, MutableBytes record) mutable {
      sealer.seal(number, opener.open(number, old_record, record), record);
    };
  };
  io::convert(file.records(), out, {kRecordSize, kRecordSize, make_step}, threads);
}

}  // namespace gcmcrypt::format
