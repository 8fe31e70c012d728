#include "keys/stanza.h"

#include <sodium.h>

#include <algorithm>

#include "base/text.h"
#include "keys/ascii.h"

namespace gcmcrypt::keys {
namespace {

constexpr std::string_view kArrow = "-> ";
constexpr size_t kLineBytes = 48;
constexpr size_t kLineCharacters = 64;
constexpr int kVariant = sodium_base64_VARIANT_ORIGINAL_NO_PADDING;

bool are_words(std::string_view text) {
  return !text.empty() && text.front() != ' ' && text.back() != ' ' && text.find("  ") == text.npos &&
         std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
}

}  // namespace

std::string_view Stanza::word(size_t index) const {
  std::string_view rest = as_text(words_from(index));
  return take_until(rest, ' ');
}

ByteView Stanza::words_from(size_t count) const {
  std::string_view rest = as_text(words);
  for (size_t i = 0; i < count; ++i) take_until(rest, ' ');
  return as_bytes(rest);
}

SecretBytes to_unpadded_base64(ByteView bytes) {
  SecretBytes text(sodium_base64_encoded_len(bytes.size(), kVariant));
  sodium_bin2base64(reinterpret_cast<char*>(text.data()), text.size(), bytes.data(), bytes.size(), kVariant);
  text.pop_back();
  return text;
}

void append_stanza(SecretBytes& text, ByteView words, ByteView body) {
  append(text, as_bytes(kArrow));
  append(text, words);
  text.push_back('\n');
  for (size_t size = kLineBytes; size == kLineBytes; body = body.subspan(size)) {
    size = std::min(body.size(), kLineBytes);
    append(text, to_unpadded_base64(body.first(size)));
    text.push_back('\n');
  }
}

StanzaParser::Result StanzaParser::add_line(std::string_view line) {
  if (stanza_.words.empty()) {
    if (!line.starts_with(kArrow) || !are_words(line.substr(kArrow.size()))) return Result::kInvalid;
    append(stanza_.words, as_bytes(line.substr(kArrow.size())));
    return Result::kIncomplete;
  }
  const auto bytes = from_unpadded_base64(line);
  if (!bytes || line.size() > kLineCharacters) return Result::kInvalid;
  append(stanza_.body, *bytes);
  return line.size() < kLineCharacters ? Result::kComplete : Result::kIncomplete;
}

std::optional<std::vector<Stanza>> parse_stanzas(ByteView text) {
  std::string_view rest = as_text(text);
  if (!rest.ends_with('\n')) return std::nullopt;
  std::vector<Stanza> stanzas;
  StanzaParser parser;
  auto result = StanzaParser::Result::kIncomplete;
  while (!rest.empty() && result != StanzaParser::Result::kInvalid) {
    result = parser.add_line(take_until(rest, '\n'));
    if (result == StanzaParser::Result::kComplete) stanzas.push_back(parser.take());
  }
  if (result != StanzaParser::Result::kComplete) return std::nullopt;
  return stanzas;
}

std::optional<SecretBytes> from_unpadded_base64(std::string_view text) { return from_base64(text, kVariant); }

}  // namespace gcmcrypt::keys
