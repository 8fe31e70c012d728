#include "keys/bech32.h"

#include "keys/ascii.h"

namespace gcmcrypt::keys {
namespace {

constexpr std::string_view kAlphabet = "qpzry9x8gf2tvdw0s3jn54khce6mua7l";

// The remainder of the symbols so far, as a polynomial over GF(32), by the code's generator.
class Checksum {
 public:
  explicit Checksum(uint32_t remainder) : remainder_(remainder) {}
  explicit Checksum(std::string_view prefix) {
    for (const uint8_t character : as_bytes(prefix)) absorb(lower_case(character) >> 5);
    absorb(0);
    for (const uint8_t character : as_bytes(prefix)) absorb(character & 31U);
  }

  void absorb(uint32_t symbol) {
    constexpr uint32_t kGenerator[] = {0x3b6a57b2, 0x26508e6d, 0x1ea119fa, 0x3d4233dd, 0x2a1462b3};
    const uint32_t overflow = remainder_ >> 25;
    remainder_ = (remainder_ & 0x1ffffff) << 5 ^ symbol;
    for (unsigned bit = 0; bit < 5; ++bit)
      remainder_ ^= mask_if_equal(overflow >> bit & 1, 1) & kGenerator[bit];
  }

  uint32_t remainder() const { return remainder_; }
  // Zero after a whole, valid text.
  uint32_t residue() const { return remainder_ ^ 1; }

 private:
  uint32_t remainder_ = 1;
};

constexpr uint32_t kNoSymbol = 32;

uint32_t symbol_of(uint8_t character) {
  uint32_t symbol = kNoSymbol;
  for (uint32_t i = 0; i < kAlphabet.size(); ++i)
    symbol ^= mask_if_equal(lower_case(character), as_bytes(kAlphabet)[i]) & (i ^ kNoSymbol);
  return symbol;
}

}  // namespace

SecretBytes bech32_encode(std::string_view prefix, ByteView bytes) {
  SecretBytes symbols(bech32_size(bytes.size()));
  for (size_t bit = 0; bit < 8 * bytes.size(); ++bit) {
    symbols[bit / 5] |= static_cast<uint8_t>((bytes[bit / 8] >> (7 - bit % 8) & 1) << (4 - bit % 5));
  }
  Checksum checksum(prefix);
  for (const uint8_t symbol : symbols) checksum.absorb(symbol);
  for (size_t i = 0; i < kBech32CheckSize; ++i)
    symbols[symbols.size() - 1 - i] = checksum.residue() >> 5 * i & 31;

  SecretBytes text(prefix.begin(), prefix.end());
  text.push_back('1');
  const uint32_t upper = mask_if_between(text.front(), 'A', 'Z');
  for (const uint8_t symbol : symbols) {
    uint32_t character = 0;
    for (uint32_t i = 0; i < kAlphabet.size(); ++i)
      character |= mask_if_equal(symbol, i) & as_bytes(kAlphabet)[i];
    text.push_back(
        static_cast<uint8_t>(character ^ (upper & mask_if_between(character, 'a', 'z') & kCaseBit)));
  }
  return text;
}

std::optional<SecretBytes> bech32_decode(std::string_view text, size_t prefix_size) {
  if (text.size() < prefix_size + 1 + kBech32CheckSize) return std::nullopt;
  SecretBytes symbols(text.size() - prefix_size - 1);
  const size_t data_symbols = symbols.size() - kBech32CheckSize;
  SecretBytes bytes(5 * data_symbols / 8);
  if (bech32_size(bytes.size()) != symbols.size()) return std::nullopt;

  uint32_t has_upper = 0;
  uint32_t has_lower = 0;
  for (const uint8_t character : as_bytes(text)) {
    has_upper |= mask_if_between(character, 'A', 'Z');
    has_lower |= mask_if_between(character, 'a', 'z');
  }
  uint32_t faults = has_upper & has_lower;

  Checksum checksum(text.substr(0, prefix_size));
  for (size_t at = 0; at < symbols.size(); ++at) {
    const uint32_t symbol = symbol_of(as_bytes(text)[prefix_size + 1 + at]);
    symbols[at] = static_cast<uint8_t>(symbol % kNoSymbol);
    faults |= symbol & kNoSymbol;
    checksum.absorb(symbols[at]);
  }
  const size_t spare_bits = 5 * data_symbols % 8;
  const uint32_t padding = spare_bits == 0 ? 0 : symbols[data_symbols - 1] & ((1U << spare_bits) - 1);
  if ((faults | checksum.residue() | padding) != 0) return std::nullopt;

  for (size_t bit = 0; bit < 8 * bytes.size(); ++bit) {
    bytes[bit / 8] |= static_cast<uint8_t>((symbols[bit / 5] >> (4 - bit % 5) & 1) << (7 - bit % 8));
  }
  return bytes;
}

std::optional<size_t> bech32_locate_mistake(std::string_view text, size_t prefix_size) {
  Checksum checksum(text.substr(0, prefix_size));
  for (size_t at = prefix_size + 1; at < text.size(); ++at) {
    const uint32_t symbol = symbol_of(as_bytes(text)[at]);
    if (symbol == kNoSymbol) return at;
    checksum.absorb(symbol);
  }
  // The checksum is linear, so the residue is that of the mistake alone, followed by zeros.
  std::vector<size_t> places;
  for (uint32_t mistake = 1; mistake < kNoSymbol; ++mistake) {
    Checksum alone(mistake);
    for (size_t at = text.size() - 1; at > prefix_size; --at, alone.absorb(0)) {
      if (alone.remainder() == checksum.residue()) places.push_back(at);
    }
  }
  // The code repeats itself after 1,023 characters.
  return places.size() == 1 ? std::optional(places[0]) : std::nullopt;
}

}  // namespace gcmcrypt::keys
