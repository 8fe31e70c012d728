// Seeded comparisons with OpenSSL.
#include "support/openssl.h"

#include "kernel_test.h"
#include "support/ghash_reference.h"
#include "support/samples.h"

namespace gcmcrypt::test {
namespace {

constexpr std::array<size_t, 3> kKeySizes = {16, 24, 32};
constexpr size_t kLongest = 4200;

Block with_count(Block counter, uint32_t count) {
  std::copy_n(big_endian(count).begin(), 4, &counter[12]);
  return counter;
}

// Solves J0 = (IV H + lengths) H, so that OpenSSL's GCM can be made to start from any counter.
Block iv_for(const Block& j0, const Block& inverse_h) {
  return field_multiply(field_add(field_multiply(j0, inverse_h), lengths_block(0, kBlockSize)), inverse_h);
}

TEST_P(KernelTest, GcmAtEveryLength) {
  Samples samples(1);
  for (const size_t key_size : kKeySizes) {
    for (size_t size = 0; size <= kLongest; ++size) {
      const Bytes key = samples.bytes(key_size), iv = samples.bytes(12), text = samples.bytes(size);
      ASSERT_TRUE(check_gcm(key, iv, {}, text, openssl_gcm(key, iv, {}, text))) << "key of " << key_size;
    }
  }
}

TEST_P(KernelTest, GcmAtEveryAadLength) {
  Samples samples(2);
  for (size_t size = 0; size <= kLongest; ++size) {
    const Bytes key = samples.bytes(kKeySizes[size % 3]), iv = samples.bytes(12), aad = samples.bytes(size);
    const Bytes text = samples.bytes(samples.below(size % 2 == 0 ? 40 : 1200));
    ASSERT_TRUE(check_gcm(key, iv, aad, text, openssl_gcm(key, iv, aad, text))) << "AAD of " << size;
  }
}

TEST_P(KernelTest, GcmWithShortAadAtEveryShortLength) {
  Samples samples(3);
  for (const size_t aad_size : {1U, 13U, 16U, 17U, 64U}) {
    for (size_t size = 0; size <= 600; ++size) {
      const Bytes key = samples.bytes(kKeySizes[samples.below(3)]), iv = samples.bytes(12);
      const Bytes aad = samples.bytes(aad_size), text = samples.bytes(size);
      ASSERT_TRUE(check_gcm(key, iv, aad, text, openssl_gcm(key, iv, aad, text))) << "AAD of " << aad_size;
    }
  }
}

// A hashed IV has counters of its own in the code for each count of vectors.
TEST_P(KernelTest, GcmWithHashedIvAtEveryShortLength) {
  Samples samples(12);
  for (size_t size = 0; size <= 1100; ++size) {
    const Bytes key = samples.bytes(kKeySizes[size % 3]), iv = samples.bytes(16), text = samples.bytes(size);
    ASSERT_TRUE(check_gcm(key, iv, {}, text, openssl_gcm(key, iv, {}, text)));
  }
}

TEST_P(KernelTest, GcmAtEveryIvLength) {
  Samples samples(4);
  for (const size_t key_size : kKeySizes) {
    for (size_t size = 1; size <= 128; ++size) {
      const Bytes key = samples.bytes(key_size), iv = samples.bytes(size);
      const Bytes aad = samples.bytes(samples.below(40)), text = samples.bytes(samples.below(kLongest));
      ASSERT_TRUE(check_gcm(key, iv, aad, text, openssl_gcm(key, iv, aad, text))) << "IV of " << size;
    }
  }
}

TEST_P(KernelTest, CtrAtEveryLength) {
  Samples samples(5);
  for (const size_t key_size : kKeySizes) {
    for (size_t size = 0; size <= kLongest; ++size) {
      const Bytes key = samples.bytes(key_size), text = samples.bytes(size);
      const Block counter = samples.block();
      ASSERT_TRUE(check_ctr(key, counter, text, openssl_ctr32(key, counter, text))) << "key of " << key_size;
    }
  }
}

TEST_P(KernelTest, EcbAndCbcAtEveryLength) {
  Samples samples(6);
  for (const size_t key_size : kKeySizes) {
    for (size_t size = 0; size < kLongest + kBlockSize; size += kBlockSize) {
      const Bytes key = samples.bytes(key_size), text = samples.bytes(size);
      const Block iv = samples.block();
      ASSERT_TRUE(check_ecb(key, text, openssl_ecb(key, text))) << "key of " << key_size;
      ASSERT_TRUE(check_cbc(key, iv, text, openssl_cbc(key, iv, text))) << "key of " << key_size;
    }
  }
}

// The longest carries the counter into its third byte.
TEST_P(KernelTest, LongMessages) {
  Samples samples(7);
  for (const size_t boundary : {8 * kKiB, 16 * kKiB, 64 * kKiB, kMiB + 512}) {
    for (const size_t size : {boundary - 33, boundary - 16, boundary, boundary + 1}) {
      const Bytes key = samples.bytes(kKeySizes[samples.below(3)]), iv = samples.bytes(12);
      const Bytes text = samples.bytes(size);
      const Block counter = samples.block();
      ASSERT_TRUE(check_gcm(key, iv, {}, text, openssl_gcm(key, iv, {}, text)));
      ASSERT_TRUE(check_ctr(key, counter, text, openssl_ctr32(key, counter, text)));
      if (size != boundary) continue;
      ASSERT_TRUE(check_cbc(key, counter, text, openssl_cbc(key, counter, text)));
    }
  }
}

TEST_P(KernelTest, EveryAlignment) {
  Samples samples(8);
  for (size_t gap = 0; gap < 64; ++gap) {
    for (const size_t size : {48U, 1168U}) {
      misalign(gap, (5 * gap + 3) % 64);
      SCOPED_TRACE(testing::Message() << "input " << gap << " bytes from its page's edge");
      const Bytes key = samples.bytes(kKeySizes[gap % 3]), iv = samples.bytes(12), text = samples.bytes(size);
      const Block block = samples.block();
      ASSERT_TRUE(check_gcm(key, iv, {}, text, openssl_gcm(key, iv, {}, text)));
      ASSERT_TRUE(check_gcm(key, iv, text, text, openssl_gcm(key, iv, text, text)));
      ASSERT_TRUE(check_ctr(key, block, text, openssl_ctr32(key, block, text)));
      ASSERT_TRUE(check_ecb(key, text, openssl_ecb(key, text)));
      ASSERT_TRUE(check_cbc(key, block, text, openssl_cbc(key, block, text)));
    }
  }
}

// Each byte of the counter carries, and at 2^32 it wraps, at every position within the widest loop.
TEST_P(KernelTest, CounterCarriesAndWraps) {
  Samples samples(9);
  const Bytes key = samples.bytes(32);
  const Block inverse_h = field_invert(to_block(openssl_ecb(key, Block{})));
  for (const uint32_t edge : {0U, 0x100U, 0x10000U, 0x1000000U, 0x80000000U}) {
    for (uint32_t distance = 0; distance <= 100; ++distance) {
      SCOPED_TRACE(testing::Message() << distance << " blocks before " << edge);
      const Block counter = with_count(samples.block(), edge - distance), iv = iv_for(counter, inverse_h);
      ASSERT_EQ(Block(pre_counter(gcm_key(key), iv)), counter);
      for (const size_t beyond : {size_t{1}, samples.below(1200)}) {
        const Bytes text = samples.bytes(distance * kBlockSize + beyond);
        ASSERT_TRUE(check_ctr(key, counter, text, openssl_ctr32(key, counter, text)));
        ASSERT_TRUE(check_gcm(key, iv, {}, text, openssl_gcm(key, iv, {}, text)));
      }
    }
  }
}

// Long inputs may take another path, which looks up the counter's last byte in a table.
TEST_P(KernelTest, LongCounterRunsFromEveryLastByte) {
  Samples samples(12);
  for (uint32_t last_byte = 0; last_byte < 256; ++last_byte) {
    const Bytes key = samples.bytes(kKeySizes[last_byte % 3]);
    const Bytes text = samples.bytes(12 * kKiB + samples.below(5 * kKiB));
    const uint32_t near_wrap = 0xfffffd00 + 0x100 * static_cast<uint32_t>(samples.below(3));
    const Block counter = with_count(samples.block(), near_wrap + last_byte);
    ASSERT_TRUE(check_ctr(key, counter, text, openssl_ctr32(key, counter, text))) << last_byte;
    if (last_byte % 15 != 0) continue;
    const Block iv = iv_for(counter, field_invert(to_block(openssl_ecb(key, Block{}))));
    ASSERT_TRUE(check_gcm(key, iv, {}, text, openssl_gcm(key, iv, {}, text))) << last_byte;
  }
}

TEST_P(KernelTest, GhashAtEveryLength) {
  Samples samples(10);
  const Block h = samples.block(), state = samples.block();
  const Bytes data = samples.bytes(kLongest);
  Block before_tail = state;
  for (size_t size = 0; size <= kLongest; ++size) {
    const size_t tail = size == 0 ? 0 : (size - 1) / kBlockSize * kBlockSize;
    const Block expected = reference_ghash(h, before_tail, ByteView(data).subspan(tail, size - tail));
    ASSERT_TRUE(check_ghash(h, state, ByteView(data).first(size), expected)) << size << " bytes";
    if (size % kBlockSize == 0) before_tail = expected;
  }
}

// Random data never has enough bits set to overflow a multiplier that is built from integer products.
TEST_P(KernelTest, GhashOfExtremeValues) {
  std::vector<Block> values = {Block{0x80}, with_count({}, 1)};
  for (const int byte : {0x00, 0xff, 0x11, 0x22, 0x44, 0x88}) {
    Block value{};
    std::fill_n(value.begin(), 8, byte);
    values.push_back(value);
    value.fill(static_cast<uint8_t>(byte));
    values.push_back(value);
  }
  for (const Block& h : values) {
    for (const Block& value : values) {
      Bytes data;
      for (int i = 0; i < 41; ++i) append(data, value);
      ASSERT_TRUE(check_ghash(h, {}, value, field_multiply(value, h)));
      ASSERT_TRUE(check_ghash(h, {}, data, reference_ghash(h, {}, data)));
    }
  }
}

// Streams of uneven length, some empty and some in place, from none to several times the lanes.
TEST_P(KernelTest, MultiBufferCbc) {
  struct Job {
    kernels::AesKey key;
    GuardedBuffer in, out;
    Bytes expected;
    MutableBytes output;
    Block last;
  };
  Samples samples(11);
  ASSERT_GE(kernel().cbc_lanes, 1U);
  std::vector<Job> jobs(3 * kernel().cbc_lanes + 2);
  for (const size_t key_size : kKeySizes) {
    for (size_t count = 0; count <= jobs.size(); ++count) {
      for (const size_t spread : {1U, 4U, 70U}) {
        const size_t shortest = spread == 1 ? 1 + samples.below(20) : 0;
        std::vector<kernels::CbcStream> streams;
        for (Job& job : std::span(jobs).first(count)) {
          const size_t blocks = shortest + samples.below(spread);
          const Bytes key = samples.bytes(key_size), text = samples.bytes(blocks * kBlockSize);
          const Block iv = samples.block();
          const Position position{.at_end = samples.below(4) != 0};
          const MutableBytes input = job.in.hold(text, position);
          kernel().expand_encryption_key(job.key, key);
          job.expected = openssl_cbc(key, iv, text);
          job.last = blocks == 0 ? iv : to_block(ByteView(job.expected).last(kBlockSize));
          job.output = samples.below(2) == 0 ? input : job.out.reserve(text.size(), position);
          streams.push_back({&job.key, iv, input.data(), job.output.data(), blocks});
        }
        const std::vector<kernels::CbcStream> before = streams;
        kernel().cbc_encrypt_streams(streams);
        for (size_t i = 0; i < count; ++i) {
          SCOPED_TRACE(testing::Message() << "stream " << i << " of " << count << ", key of " << key_size);
          const Job& job = jobs[i];
          ASSERT_TRUE(same("output", job.output, job.expected));
          ASSERT_TRUE(job.in.margins_intact() && job.out.margins_intact());
          ASSERT_EQ(streams[i].chain, job.last);
          ASSERT_EQ(streams[i].blocks, 0U);
          ASSERT_TRUE(streams[i].in == before[i].in + job.expected.size());
          ASSERT_TRUE(streams[i].out == before[i].out + job.expected.size());
        }
      }
    }
  }
}

}  // namespace
}  // namespace gcmcrypt::test
