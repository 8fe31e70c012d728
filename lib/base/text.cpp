#include "base/text.h"

#include <strings.h>
#include <utf8/checked.h>
#include <utf8/unchecked.h>
#include <utf8proc.h>

#include <algorithm>

#include "base/error.h"
#include "base/masks.h"

namespace gcmcrypt {
namespace {

constexpr int32_t kInvalid = -1;

struct Character {
  int32_t code;
  std::string_view bytes;
};

// An invalid sequence is taken one byte at a time.
Character take_character(std::string_view& text) {
  int32_t code = kInvalid;
  const auto size =
      utf8proc_iterate(as_bytes(text).data(), static_cast<utf8proc_ssize_t>(text.size()), &code);
  const Character character{size > 0 ? code : kInvalid,
                            text.substr(0, size > 0 ? static_cast<size_t>(size) : 1)};
  text.remove_prefix(character.bytes.size());
  return character;
}

bool is_control(int32_t code) { return code < 0x20 || (code >= 0x7f && code < 0xa0); }

// Besides control codes: what breaks a line or changes the direction of the text around it.
bool disturbs_display(int32_t code) {
  return is_control(code) || (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

// Hides the letters and digits from `start` on, if they are many: a file may well be called shared-key-1.txt.
void hide_from(std::string& text, size_t start) {
  constexpr ptrdiff_t kShortestHidden = 20;
  const auto first = text.begin() + static_cast<ptrdiff_t>(start);
  const auto last = std::find_if_not(first, text.end(), [](unsigned char c) { return std::isalnum(c); });
  if (last - first >= kShortestHidden) text.replace(first, last, "[hidden]");
}

// OpenSSH's private keys, and those in PEM.
void hide_private_key_blocks(std::string& text) {
  constexpr std::string_view kLabel = "PRIVATE KEY-----";
  for (size_t at = 0; (at = text.find("BEGIN ", at)) != std::string::npos;) {
    at = text.find(kLabel, at);
    if (at == std::string::npos) return;
    at += kLabel.size();
    const size_t end = std::min(text.find("-----END", at), text.size());
    if (end > at) text.replace(at, end - at, "[hidden]");
  }
}

void hide_secret_keys(std::string& text) {
  hide_private_key_blocks(text);
  constexpr size_t kLongestPrefix = 255;
  for (size_t at = 0; at < text.size(); ++at) {
    for (const std::string_view marker : {"SECRET-KEY-", "SHARED-KEY-", "AGE-PLUGIN-"}) {
      if (strncasecmp(&text[at], marker.data(), marker.size()) != 0) continue;
      // A kind's or a plugin's name may come before the separator.
      const std::string_view rest = std::string_view(text).substr(at, kLongestPrefix);
      const size_t end = at + std::min(rest.find_first_of(" /:"), rest.size());
      for (size_t dash = at; dash < end && dash + 2 < text.size(); ++dash) {
        if (text[dash] == '-' && text[dash + 1] == '1') hide_from(text, dash + 2);
      }
    }
  }
}

using Utf16 = std::vector<uint16_t, WipingAllocator<uint16_t>>;

bool is_big_endian(ByteView start) {
  return start.size() >= 2 && (start[0] == 0 || (start[0] == 0xfe && start[1] == 0xff));
}

Utf16 units_of(ByteView bytes, bool big_endian) {
  Utf16 units(bytes.size() / 2);
  const size_t high = big_endian ? 0 : 1;
  for (size_t i = 0; i < units.size(); ++i)
    units[i] = static_cast<uint16_t>(bytes[2 * i + high] << 8 | bytes[2 * i + 1 - high]);
  return units;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown;
  shown.reserve(text.size());
  while (!text.empty()) {
    const auto [code, bytes] = take_character(text);
    if (!disturbs_display(code)) {
      shown += bytes;
    } else if (code == '\n' || code == '\r' || code == '\t') {
      shown += code == '\n' ? "\\n" : code == '\r' ? "\\r" : "\\t";
    } else {
      for (const uint8_t& byte : as_bytes(bytes)) shown += "\\x" + to_hex({&byte, 1});
    }
  }
  hide_secret_keys(shown);
  return shown;
}

std::string counted(uint64_t count, std::string_view noun) {
  return std::to_string(count).append(" ").append(noun).append(count == 1 ? "" : "s");
}

bool is_utf8(std::string_view text) { return utf8::is_valid(text.begin(), text.end()); }

bool is_plain_text(std::string_view text) {
  while (!text.empty()) {
    const int32_t code = take_character(text).code;
    if (is_control(code) && code != '\t' && code != '\r' && code != '\n') return false;
  }
  return true;
}

bool is_utf16(ByteView start) {
  if (as_text(start).starts_with("\xff\xfe") || as_text(start).starts_with("\xfe\xff")) return true;
  if (start.size() < 4) return false;
  const auto is_zero = [&](size_t at) { return start[at] == 0; };
  return is_zero(0) != is_zero(1) && is_zero(0) == is_zero(2) && is_zero(1) == is_zero(3);
}

std::optional<SecretBytes> decode_text(ByteView bytes) try {
  SecretBytes text;
  if (is_utf16(bytes)) {
    if (bytes.size() % 2 != 0) return std::nullopt;
    const Utf16 units = units_of(bytes, is_big_endian(bytes));
    utf8::utf16to8(units.begin(), units.end(), std::back_inserter(text));
  } else {
    append(text, bytes);
  }
  if (as_text(text).starts_with(kByteOrderMark))
    text.erase(text.begin(), text.begin() + kByteOrderMark.size());
  return text;
} catch (const utf8::exception&) {
  return std::nullopt;
}

SecretBytes decode_text(ByteView bytes, const std::string& where) {
  if (auto text = decode_text(bytes)) return std::move(*text);
  throw Error(Failure::kUsage, where + ": broken UTF-16", "save the file as UTF-8");
}

TextDecoder::TextDecoder(ByteView start)
    : unit_size_(is_utf16(start) ? 2 : 1), is_big_endian_(is_big_endian(start)) {}

ByteView TextDecoder::update(ByteView bytes) {
  if (unit_size_ == 1) return bytes;
  append(unread_, bytes);
  const Utf16 units = units_of(unread_, is_big_endian_);
  unread_.erase(unread_.begin(), unread_.begin() + static_cast<ptrdiff_t>(2 * units.size()));
  text_.resize(3 * units.size());
  return {text_.begin(), utf8::unchecked::utf32to8(units.begin(), units.end(), text_.begin())};
}

std::string to_hex(ByteView bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const uint8_t byte : bytes) text.append({kDigits[byte >> 4], kDigits[byte & 15]});
  return text;
}

std::optional<SecretBytes> from_hex(std::string_view text) {
  if (text.size() % 2 != 0) return std::nullopt;
  SecretBytes bytes(text.size() / 2);
  uint32_t valid = ~0U;
  for (size_t i = 0; i < text.size(); ++i) {
    const uint32_t character = as_bytes(text)[i];
    const uint32_t folded = character | 0x20;
    const uint32_t digit = mask_if_between(character, '0', '9');
    const uint32_t letter = mask_if_between(folded, 'a', 'f');
    valid &= digit | letter;
    const uint32_t value = (digit & (character - '0')) | (letter & (folded - 'a' + 10));
    bytes[i / 2] = static_cast<uint8_t>(uint32_t{bytes[i / 2]} << 4 | value);
  }
  if (valid == 0) return std::nullopt;
  return bytes;
}

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

std::string_view trim(std::string_view text) {
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view blank : kBlanks) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

}  // namespace gcmcrypt
