#include "format/gcm/reader.h"

#include "format/detect.h"
#include "format/gcm/last_record.h"

namespace gcmcrypt::format {
namespace {

// Null if `input` is a binary file.
std::unique_ptr<io::ArmorSource> find_armor(io::Source& input) {
  constexpr size_t kEnoughToName = 32;
  if (detect(input.peek(kMagic.size())) == Format::kBinary) return nullptr;
  const Format format = detect(input.peek(kEnoughToName));
  auto armor = std::make_unique<io::ArmorSource>(input);
  if (!armor->find_start()) throw not_our_format(format, input.name());
  return armor;
}

FileStart read_start(io::Source& file) {
  HeaderParser parser(file.name());
  while (!parser.is_done() && !file.peek(1).empty()) file.consume(parser.update(file.peek(1)));
  return parser.finish();
}

}  // namespace

Reader::Reader(io::Source& input) : input_(input) {
  armor_ = find_armor(input);
  start_ = read_start(records());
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
  const uint64_t size = std::max(end.value_or(0), source.position()) - start_.size();
  if (size % kRecordSize < cipher::kTagSize) throw no_last_record(source.name(), start_.size() + size);
  return data_size_of(size);
}

UnlockedFile::UnlockedFile(Reader& reader, const Keyring& keyring, Commitment commitment)
    : UnlockedHeader(reader.start(), keyring, reader.records().name(), commitment), reader_(reader) {
  if (records().is_device()) end_device_at_last_record(records(), opener());
}

}  // namespace gcmcrypt::format
