// A stale counter table survives a round trip, so every record here is compared with OpenSSL's.
#include <optional>
#include <thread>

#include "cipher/counter_table.h"
#include "cipher/record_cipher.h"
#include "each_kernel.h"

namespace gcmcrypt::test {
namespace {

using cipher::kTagSize;
using cipher::RecordCipher;

// Long enough to fill a table at once, to turn its page twice and to leave a tail.
constexpr size_t kLong = 8192 + 700;

struct Keys {
  explicit Keys(Samples& samples) {
    std::ranges::copy(samples.bytes(key.size()), key.begin());
    std::ranges::copy(samples.bytes(base_iv.size()), base_iv.begin());
  }

  Bytes seal(uint64_t number, ByteView plaintext) const {
    auto iv = base_iv;
    for (size_t i = 0; i < 8; ++i) iv[11 - i] ^= static_cast<uint8_t>(number >> 8 * i);
    return openssl_gcm(key, iv, {}, plaintext);
  }

  std::array<uint8_t, 32> key{};
  std::array<uint8_t, 12> base_iv{};
};

void expect_right(RecordCipher& cipher, const Keys& keys, uint64_t number, size_t size = kLong) {
  const Bytes plaintext = Samples(number).bytes(size);
  const Bytes expected = keys.seal(number, plaintext);
  Bytes sealed(size + kTagSize), opened(size);
  cipher.seal(number, plaintext, sealed);
  EXPECT_TRUE(sealed == expected) << "sealing record " << number << " of " << size << " bytes";
  EXPECT_TRUE(cipher.open(number, expected, opened) && opened == plaintext)
      << "opening record " << number << " of " << size << " bytes";
}

class Records : public EachKernel {
 protected:
  Keys keys{samples};
  RecordCipher cipher{keys.key, keys.base_iv, kernel};
};
FOR_EACH_KERNEL(Records);

TEST_P(Records, CrossFrom255To256AndBack) {
  for (const uint64_t number : {0U, 254U, 255U, 256U, 257U, 255U, 511U, 512U})
    expect_right(cipher, keys, number);
}

TEST_P(Records, DifferInEachByteOfTheNumber) {
  for (unsigned shift = 0; shift < 64; shift += 8) {
    expect_right(cipher, keys, 0);
    expect_right(cipher, keys, uint64_t{1} << shift);
  }
  expect_right(cipher, keys, UINT64_MAX);
}

TEST_P(Records, FollowARekeyOfKeyOrIvAlone) {
  expect_right(cipher, keys, 1);
  keys.key[31] ^= 1;
  cipher = RecordCipher(keys.key, keys.base_iv, kernel);
  expect_right(cipher, keys, 1);
  for (uint8_t& byte : keys.base_iv) {
    byte ^= 0x80;
    cipher = RecordCipher(keys.key, keys.base_iv, kernel);
    expect_right(cipher, keys, 1);
  }
}

TEST_P(Records, InterleaveKeys) {
  const Keys other_keys(samples);
  RecordCipher other(other_keys.key, other_keys.base_iv, kernel);
  for (uint64_t number = 0; number < 6; ++number) {
    expect_right(cipher, keys, number);
    expect_right(other, other_keys, number, number % 2 == 0 ? kLong : 1024);
  }
}

TEST_P(Records, ReuseAnAddressForANewKey) {
  std::optional<RecordCipher> slot;
  for (int i = 0; i < 3; ++i) {
    const Keys fresh(samples);
    slot.emplace(fresh.key, fresh.base_iv, kernel);
    expect_right(*slot, fresh, 0);
  }
}

// Only the rekeying thread's table is wiped, so here nothing but the generation tells the keys apart.
TEST_P(Records, AreRekeyedOnAnotherThread) {
  expect_right(cipher, keys, 0);
  const Keys next(samples);
  std::thread([&] {
    cipher = RecordCipher(next.key, next.base_iv, kernel);
    expect_right(cipher, next, 0);
  }).join();
  expect_right(cipher, next, 1);
}

TEST_P(Records, OfACopyOutliveTheOriginalsKey) {
  expect_right(cipher, keys, 0);
  RecordCipher copy = cipher;
  const Keys next(samples);
  cipher = RecordCipher(next.key, next.base_iv, kernel);
  expect_right(copy, keys, 1);
  expect_right(cipher, next, 1);
  cipher = copy;
  expect_right(cipher, keys, 2);
}

TEST_P(Records, HaveAnyLengthWhileATableIsHeld) {
  expect_right(cipher, keys, 0);
  for (const size_t edge : {1U, 512U, 4064U, 4096U, 8192U, 65536U}) {
    for (const size_t size : {edge - 1, edge, edge + 1}) expect_right(cipher, keys, 1, size);
  }
}

TEST_P(Records, ReachTheCountersThirdByte) { expect_right(cipher, keys, 0, kMiB + 5000); }

TEST_P(Records, OpenInPlaceOrNotAtAll) {
  const Bytes plaintext = samples.bytes(kLong);
  Bytes buffer = keys.seal(7, plaintext);
  const MutableBytes text = MutableBytes(buffer).first(kLong);
  ASSERT_TRUE(cipher.open(7, buffer, text));
  EXPECT_TRUE(std::ranges::equal(text, plaintext));
  cipher.seal(7, text, buffer);
  EXPECT_TRUE(buffer == keys.seal(7, plaintext));
  EXPECT_FALSE(cipher.open(8, buffer, text));
  EXPECT_TRUE(std::ranges::equal(text, Bytes(kLong)));
}

// Watches when the cipher fills a table, and where.
class Tables : public testing::Test {
 protected:
  void SetUp() override {
    if (spy.fill_counter_cache == nullptr)
      GTEST_SKIP() << "this CPU has no kernel that caches counter rounds";
    fills = 0;
    spy.fill_counter_cache = [](kernels::CounterCache& cache, const kernels::AesKey& key,
                                const kernels::Block& j0) {
      ++fills;
      table = &cache;
      kernels::supported_kernels().front()->fill_counter_cache(cache, key, j0);
    };
  }

  static void seal(RecordCipher& cipher, uint64_t number, size_t size) {
    Bytes buffer(size + kTagSize);
    cipher.seal(number, ByteView(buffer).first(size), buffer);
  }
  static bool table_is_wiped() { return std::ranges::equal(table->terms, Bytes(sizeof table->terms)); }

  static inline size_t fills;
  static inline const kernels::CounterCache* table;
  kernels::Kernel spy = *kernels::supported_kernels().front();
  Samples samples{2};
  Keys keys{samples};
};

TEST_F(Tables, AreFilledOnceIn256Records) {
  RecordCipher cipher(keys.key, keys.base_iv, spy);
  for (uint64_t number = 0; number < 768; ++number) seal(cipher, number, 1500);
  EXPECT_EQ(fills, 3);
}

TEST_F(Tables, AreNotFilledForShortScatteredOrAlternatingRecords) {
  RecordCipher one(keys.key, keys.base_iv, spy), other(keys.key, keys.base_iv, spy);
  for (uint64_t number = 0; number < 256; ++number) seal(one, number, 256);
  for (uint64_t number = 0; number < 256; ++number) seal(one, number << 8, 1500);
  for (uint64_t number = 0; number < 256; ++number) seal(number % 2 == 0 ? one : other, number, 1500);
  EXPECT_EQ(fills, 0);
}

TEST_F(Tables, AreWipedWithTheirKeyAndAreNoPartOfIt) {
  static_assert(sizeof(RecordCipher) < sizeof(kernels::GcmKey) + 256);
  std::optional<RecordCipher> cipher(std::in_place, keys.key, keys.base_iv, spy);
  seal(*cipher, 0, kLong);
  ASSERT_FALSE(table_is_wiped());
  *cipher = RecordCipher(keys.key, keys.base_iv, spy);
  EXPECT_TRUE(table_is_wiped());
  seal(*cipher, 1, kLong);
  ASSERT_FALSE(table_is_wiped());
  cipher.reset();
  EXPECT_TRUE(table_is_wiped());
}

TEST_F(Tables, AreWipedOnRequestAndThenFilledAgain) {
  RecordCipher cipher(keys.key, keys.base_iv, spy);
  seal(cipher, 0, kLong);
  ASSERT_FALSE(table_is_wiped());
  cipher::CounterTable::forget_all();
  EXPECT_TRUE(table_is_wiped());
  seal(cipher, 1, kLong);
  EXPECT_EQ(fills, 2);
}

}  // namespace
}  // namespace gcmcrypt::test
