#include "format/gcm/reader.h"

#include "format/detect.h"

namespace gcmcrypt::format {

Reader::Reader(io::Source& input)
    : input_(input),
      header_(Header::read(find_start())),
      preamble_(read_field(records(), kPayloadSaltSize + kCommitmentSize)) {}

io::Source& Reader::find_start() {
  const std::string_view first = as_text(input_.peek(kMagic.size())).substr(0, kMagic.size());
  if (!first.empty() && kMagic.starts_with(first)) return input_;

  const ByteView seen = input_.peek(32);
  const Bytes start(seen.begin(), seen.end());
  narrowed_ = io::narrow_if_utf16(input_);
  armor_ = std::make_unique<io::ArmorSource>(narrowed_ ? *narrowed_ : input_);
  if (!armor_->find_start()) throw not_our_format(input_, start);
  return *armor_;
}

void Reader::refuse_text_outside_armor() const {
  if (!armor_ || !armor_->has_other_text()) return;
  throw Error(Failure::kUsage, input_.name() + ": it has text outside the armor, which would be lost",
              "save the armored block as a file of its own");
}

uint64_t Reader::measure_data() {
  io::Source& source = records();
  const std::optional<uint64_t> end = source.size();
  if (!end) {
    while (const size_t count = source.peek(1).size()) source.consume(count);
  }
  const uint64_t size = std::max(end.value_or(0), source.position()) - records_start();
  if (size % kRecordSize < cipher::kTagSize) throw no_last_record(source, records_start() + size);
  return data_size_of(size);
}

UnlockedFile::UnlockedFile(Reader& reader, const Keyring& keyring)
    : reader_(reader),
      slot_(open_header(reader.header_, keyring, reader.input_)),
      key_(slot_.file_key, ByteView(reader.preamble_).first(kPayloadSaltSize), reader.header_) {
  if (!equal_in_constant_time(key_.commitment(), ByteView(reader.preamble_).last(kCommitmentSize))) {
    throw reader.input_.damaged("damaged or tampered with: the header, up to byte " +
                                    std::to_string(reader.records_start()) + ", does not verify",
                                "get another copy: nothing can be recovered without it");
  }
}

std::optional<std::vector<keys::PublicKey>> UnlockedFile::recipients() const {
  return open_recipient_list(reader_.header_, slot_.file_key, reader_.input_);
}

}  // namespace gcmcrypt::format
