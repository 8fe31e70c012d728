// age's stanzas: what a plugin sends, and what a header's plugin slot holds.
#include "keys/stanza.h"
#include "support.h"

namespace gcmcrypt::fuzz {

void check_stanzas(ByteView input) {
  SecretBytes text;
  if (const auto stanzas = keys::parse_stanzas(input)) {
    for (const keys::Stanza& stanza : *stanzas) {
      require(!stanza.type().empty(), "a stanza has a type");
      for (const uint8_t c : stanza.words) require(c >= ' ' && c <= '~', "no word can end a line");
      std::string joined(stanza.type());
      for (size_t i = 1; i < 20 && !stanza.word(i).empty(); ++i) joined.append(" ").append(stanza.word(i));
      require(is_prefix(as_bytes(joined), stanza.words), "the words make up the line");
      keys::append_stanza(text, stanza.words, stanza.body);
    }
    require(same(text, input), "only the canonical form is accepted");
  }

  // The input as a body, against OpenSSL's base64.
  std::string digits = to_base64(input), expected = "-> x\n";
  std::erase(digits, '=');
  for (size_t at = 0; at <= digits.size(); at += 64) expected.append(digits, at, 64).append("\n");
  text.clear();
  keys::append_stanza(text, as_bytes("x"), input);
  require(as_text(text) == expected, "a body is written as age writes it");
  const auto parsed = keys::parse_stanzas(text);
  require(parsed && parsed->size() == 1 && same(parsed->front().body, input), "a body reads back");
}

}  // namespace gcmcrypt::fuzz
