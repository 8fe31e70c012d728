#include "io/fingerprint.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <random>

namespace gcmcrypt::io {
namespace {

class FingerprintTest : public testing::Test {
 protected:
  FingerprintTest() {
    std::ranges::generate(data, [&] { return static_cast<uint8_t>(random()); });
    file.write_at(0, data);
  }

  std::mt19937 random{1};
  Bytes data = Bytes(3 * 4096 + 77);
  File file{Descriptor(memfd_create("data", MFD_CLOEXEC)), "data"};
};

TEST_F(FingerprintTest, PiecesMayOverlapAndComeInAnyOrder) {
  for (int round = 0; round < 200; ++round) {
    Fingerprint fingerprint;
    size_t end = 0;
    for (int piece = 0; piece < 8; ++piece) {
      const size_t start = random() % data.size();
      const size_t size = 1 + random() % std::min<size_t>(data.size() - start, 5000);
      fingerprint.add(start, ByteView(data).subspan(start, size));
      end = std::max(end, start + size);
    }
    ASSERT_TRUE(fingerprint.matches(file));
    ASSERT_EQ(fingerprint.end(), end);
  }
}

TEST_F(FingerprintTest, EachByteThatWasReadCountsAndNoOther) {
  Fingerprint fingerprint;
  fingerprint.add(4100, ByteView(data).subspan(4100));
  fingerprint.add(3, ByteView(data).subspan(3, 4090));
  for (size_t at = 0; at < data.size(); at += at < 4200 ? 1 : 61) {
    file.write_at(at, Bytes{static_cast<uint8_t>(data[at] ^ 0x80)});
    ASSERT_EQ(fingerprint.matches(file), at < 3 || (at >= 4093 && at < 4100)) << at;
    file.write_at(at, ByteView(data).subspan(at, 1));
  }
}

TEST_F(FingerprintTest, SeesSwapsAndLostZeros) {
  data.back() = 0;
  Fingerprint fingerprint;
  fingerprint.add(0, data);
  for (const ptrdiff_t unit : {4, 4096}) {
    Bytes swapped = data;
    std::swap_ranges(swapped.begin(), swapped.begin() + unit, swapped.begin() + unit);
    file.write_at(0, swapped);
    EXPECT_FALSE(fingerprint.matches(file));
  }
  file.write_at(0, data);
  EXPECT_TRUE(fingerprint.matches(file));
  ASSERT_EQ(ftruncate(file.number(), static_cast<off_t>(data.size() - 1)), 0);
  EXPECT_FALSE(fingerprint.matches(file));
}

}  // namespace
}  // namespace gcmcrypt::io
