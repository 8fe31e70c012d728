// Armor, and telling other formats from ours. The input is the text.
#include "base/text.h"
#include "format/gcm/stream.h"
#include "format/gcm/whole_file.h"
#include "sources.h"

namespace gcmcrypt::fuzz {
namespace {

constexpr std::string_view kBegin = "-----BEGIN GCMCRYPT FILE-----";
constexpr std::string_view kEnd = "-----END GCMCRYPT FILE-----";

struct Reading {
  Bytes bytes;
  bool is_whole = false;
  bool has_other_text = false;
  bool operator==(const Reading&) const = default;
};

Reading read_armor(ByteView text, size_t piece) {
  PiecewiseSource raw(text, {.piece = piece});
  io::ArmorSource armor(raw);
  Reading reading;
  failure_of({Failure::kDamaged}, [&] {
    if (!armor.find_start()) return;
    std::array<uint8_t, 100> buffer{};
    while (const size_t size = armor.read_some(buffer)) append(reading.bytes, ByteView(buffer).first(size));
    reading.is_whole = true;
    reading.has_other_text = armor.has_other_text();
  });
  return reading;
}

std::string without_blanks(std::string_view text) {
  std::string kept;
  while (!text.empty()) {
    const auto* blank = std::ranges::find_if(kBlanks, [&](auto each) { return text.starts_with(each); });
    const bool is_blank = blank != std::end(kBlanks);
    if (!is_blank && !contains(">\v\f", text.substr(0, 1))) kept += text[0];
    text.remove_prefix(is_blank ? blank->size() : 1);
  }
  return kept;
}

void check_reading(ByteView input, size_t piece) {
  const Reading reading = read_armor(input, SIZE_MAX);
  require(read_armor(input, piece) == reading, "it does not matter how the text arrives");
  if (is_utf16(input)) return;

  if (reading.is_whole) {
    const std::string block = without_blanks(std::string(kBegin) + to_base64(reading.bytes).append(kEnd));
    const std::string text = without_blanks(as_text(input));
    require(contains(text, block), "whole armor is the canonical base64 of what it gave");
    require(reading.has_other_text || text == block, "text outside the armor is noticed");
  }
  if (std::ranges::all_of(input, [](uint8_t byte) { return byte < 0x80; })) {
    require(read_armor(to_utf16(as_text(input), piece % 2 == 0), piece) == reading, "UTF-16 reads the same");
  }
}

void check_writing(ByteView input, size_t piece) {
  io::MemorySink text;
  io::ArmorSink armor(text);
  for (Choices rest(input); rest.are_left();) armor.write(rest.up_to(piece));
  armor.finish();
  std::string expected = std::string(kBegin) + '\n';
  for (Choices rest(input); rest.are_left();) expected += to_base64(rest.up_to(48)) + '\n';
  require(as_text(text.content) == expected.append(kEnd) + '\n', "armor is base64 in lines of 64");
  require(read_armor(text.content, SIZE_MAX) == Reading{{input.begin(), input.end()}, true}, "it reads back");
}

void check_decrypting(ByteView input, size_t piece) {
  format::Keyring keyring;
  keyring.add(corpus_shared_key());
  PiecewiseSource source(input, {});
  io::MemorySink out;
  const auto error = failure_of({Failure::kDamaged, Failure::kWrongKey}, [&] {
    format::Reader reader(source);
    format::decrypt(format::UnlockedFile(reader, keyring), out, 1);
    failure_of({Failure::kUsage}, [&] { reader.refuse_text_outside_armor(); });
  });
  require(same(out.content, sample_data(error ? 0 : kCorpusDataSize)), "a record is released whole or not");

  io::MemorySink pushed;
  const auto push_error = failure_of({Failure::kDamaged, Failure::kWrongKey}, [&] {
    format::Decryptor stream(pushed, keyring, "input");
    for (Choices rest(input); rest.are_left();) stream.update(rest.up_to(piece));
    stream.finish();
  });
  require(!push_error == !error && same(pushed.content, out.content), "pushing gives what pulling does");
}

}  // namespace

void check_armor(ByteView input) {
  const size_t piece = 1 + input.size() % 7 * (input.size() % 19);
  check_reading(input, piece);
  check_writing(input, piece);
  check_decrypting(input, piece);
}

}  // namespace gcmcrypt::fuzz
