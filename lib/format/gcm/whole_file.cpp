#include "format/gcm/whole_file.h"

namespace gcmcrypt::format {

void encrypt(io::Source& plaintext, io::Sink& out, const Audience& audience, unsigned threads,
             const WriteOptions& options) {
  Writer writer(out, audience, options);
  io::convert(plaintext, writer.records(), sealing({writer.key(), plaintext.name()}), threads);
  writer.finish();
}

void decrypt(const UnlockedFile& file, io::Sink& out, unsigned threads) {
  io::convert(file.records(), out, opening(file.opener()), threads);
}

void reencrypt(const UnlockedFile& file, io::Sink& out, const Audience& audience, unsigned threads,
               const WriteOptions& options) {
  Writer writer(out, audience, options);
  const auto make_step = [&] {
    return [opener = file.opener(), sealer = RecordSealer(writer.key(), file.name())](
               uint64_t number, ByteView old_record, MutableBytes record) mutable {
      sealer.seal(number, opener.open(number, old_record, record), record);
    };
  };
  io::convert(file.records(), writer.records(), {kRecordSize, kRecordSize, make_step}, threads);
  writer.finish();
}

}  // namespace gcmcrypt::format
