#include "keys/normal_form.h"

#include <utf8proc.h>

#include <algorithm>

namespace gcmcrypt::keys {
namespace {

// utf8proc_NFC would leave copies in memory that it frees itself.
using CodePoints = std::vector<int32_t, WipingAllocator<int32_t>>;

constexpr auto kOptions = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE);

// The Unicode Standard, section 3.12. Final consonants count from TBase + 1; TBase itself is a vowel.
constexpr int32_t kSBase = 0xac00;
constexpr int32_t kSCount = 11172;
constexpr int32_t kTBase = 0x11a7;
constexpr int32_t kTCount = 28;

bool lacks_final_consonant(int32_t code) {
  return code >= kSBase && code < kSBase + kSCount && (code - kSBase) % kTCount == 0;
}

// Nothing composes with TBase or across it, so the library sees only what lies between.
CodePoints compose(ByteView text) {
  const auto size = static_cast<utf8proc_ssize_t>(text.size());
  const utf8proc_ssize_t count = utf8proc_decompose(text.data(), size, nullptr, 0, kOptions);
  CodePoints decomposed(static_cast<size_t>(count));
  utf8proc_decompose(text.data(), size, decomposed.data(), count, kOptions);

  CodePoints composed;
  for (auto first = decomposed.begin(); first != decomposed.end();) {
    const auto last = std::find(first, decomposed.end(), kTBase);
    const auto kept = utf8proc_normalize_utf32(&*first, last - first, kOptions);
    std::copy_n(first, kept, std::back_inserter(composed));
    if (last == decomposed.end()) break;
    composed.push_back(kTBase);
    first = last + 1;
  }
  return composed;
}

SecretBytes to_utf8(const CodePoints& codes) {
  SecretBytes text;
  for (const int32_t code : codes) {
    Secret<4> encoded;
    append(text, ByteView(encoded).first(static_cast<size_t>(utf8proc_encode_char(code, encoded.data()))));
  }
  return text;
}

}  // namespace

SecretBytes nfc(ByteView text) { return to_utf8(compose(text)); }

SecretBytes nfc_of_old_utf8proc(ByteView text) {
  CodePoints codes;
  for (const int32_t code : compose(text)) {
    if (!codes.empty() && lacks_final_consonant(codes.back()) && code >= kTBase && code < kTBase + kTCount) {
      codes.back() += code - kTBase;
    } else {
      codes.push_back(code);
    }
  }
  return to_utf8(codes);
}

}  // namespace gcmcrypt::keys
