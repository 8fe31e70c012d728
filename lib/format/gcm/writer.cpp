#include "format/gcm/writer.h"

#include "base/random.h"

namespace gcmcrypt::format {

Writer::Writer(io::Sink& out, const Audience& audience, const WriteOptions& options) : out_(out) {
  Secret<sizeof(FileKey) + kPayloadSaltSize> random;
  fill_random(random);
  const FileKey file_key(ByteView(random).first<sizeof(FileKey)>());
  const ByteView salt = ByteView(random).last(kPayloadSaltSize);
  const Header header = audience.seal(file_key, options.min_header_size);
  key_ = PayloadKey(file_key, salt, header);

  Bytes start;
  for (const ByteView part : {header.bytes(), salt, key_.commitment()}) append(start, part);
  if (options.armor) armor_.emplace(out);
  records().write(start);
}

void Writer::finish() {
  if (armor_) armor_->finish();
}

}  // namespace gcmcrypt::format
