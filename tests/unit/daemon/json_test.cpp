#include "app/json.h"

#include <gtest/gtest.h>

namespace gcmcrypt {
namespace {

TEST(Json, IsValidAndSafeOnATerminalWhateverTheBytes) {
  EXPECT_EQ(json_text("\"ü日本\\\n\x1b\xff"), "\"\\\"ü日本\\\\\\n\\u001b\\ufffd\"");
  EXPECT_EQ(json_text({{"\x7f\xc2\x9b", "\xe2\x80\xa8 \xe2\x81\xa9"}}),
            R"({"\u007f\u009b":"\u2028 \u2069"})");
}

}  // namespace
}  // namespace gcmcrypt
