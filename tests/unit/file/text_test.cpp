#include "base/text.h"

#include <gtest/gtest.h>

#include "keys/bech32.h"

namespace gcmcrypt {
namespace {

using namespace std::string_view_literals;

TEST(Text, PrintableEscapesWhatATerminalWouldObey) {
  EXPECT_EQ(printable("plain, grüße, 日本"), "plain, grüße, 日本");
  EXPECT_EQ(printable("a\nb\x1b[0m\x7f\0"sv), R"(a\nb\x1b[0m\x7f\x00)");
  EXPECT_EQ(printable("\xc2\x9b \xe2\x80\xa8"), R"(\xc2\x9b \xe2\x80\xa8)");
  EXPECT_EQ(printable("\xff \xc0\xaf \xed\xa0\x80 \xe2\x82"), R"(\xff \xc0\xaf \xed\xa0\x80 \xe2\x82)");
}

TEST(Text, PrintableHidesSecretKeysButNotNamesLikeThem) {
  EXPECT_EQ(printable("x age-secret-key-1qqqqqqqqqqqqqqqqqqqqqqqq.txt"), "x age-secret-key-1[hidden].txt");
  EXPECT_EQ(printable("GCM-SECRET-KEY-PQ-1QQQQQQQQQQQQQQQQQQQQQQQQ"), "GCM-SECRET-KEY-PQ-1[hidden]");
  EXPECT_EQ(printable("AGE-PLUGIN-SE-1-1QQQQQQQQQQQQQQQQQQQQQQQQ x"), "AGE-PLUGIN-SE-1-1[hidden] x");
  EXPECT_EQ(printable("age-plugin-yubikey is not on the path"), "age-plugin-yubikey is not on the path");
  EXPECT_EQ(printable("shared-key-1.txt is not there at all"), "shared-key-1.txt is not there at all");
}

TEST(Text, BrokenUtf16IsRefused) {
  for (const auto text : {"\xff\xfe\x3d\xd8"sv, "\xff\xfe\x0e\xdc\x0e\xdc"sv, "\xff\xfe\x3d\xd8x\0"sv}) {
    EXPECT_FALSE(decode_text(as_bytes(text)));
  }
}

TEST(Text, HexTakesExactlyTheHexDigits) {
  for (int code = 0; code < 256; ++code) {
    const std::string text{'1', static_cast<char>(code)};
    const auto bytes = from_hex(text);
    ASSERT_EQ(bytes.has_value(), std::isxdigit(code) != 0) << code;
    if (bytes) {
      EXPECT_EQ(bytes->at(0), std::stoi(text, nullptr, 16));
    }
  }
}

TEST(Text, Bech32RefusesEveryChangeOfOneCharacter) {
  std::array<uint8_t, 32> key{};
  key.fill(0xa7);
  const std::string text(as_text(keys::bech32_encode("gcm", key)));
  ASSERT_EQ(keys::bech32_decode(text, 3), SecretBytes(key.begin(), key.end()));
  for (size_t at = 4; at < text.size(); ++at) {
    for (int change = 1; change < 256; ++change) {
      std::string wrong = text;
      wrong[at] = static_cast<char>(wrong[at] ^ change);
      ASSERT_FALSE(keys::bech32_decode(wrong, 3)) << at << " " << change;
    }
  }
}

}  // namespace
}  // namespace gcmcrypt
