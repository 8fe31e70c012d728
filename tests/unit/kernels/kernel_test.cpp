#include "kernel_test.h"

#include <set>

#include "kernels/dispatch.h"
#include "support/ghash_reference.h"
#include "support/samples.h"

namespace gcmcrypt::test {
namespace {

using kernels::AesKey;
using kernels::GcmKey;

constexpr std::array kKernelNames = {
#if defined(__x86_64__)
    "avx512", "avx2", "aesni", "bitsliced",
#elif defined(__aarch64__)
    "armv8",
#endif
    "portable"};

// A kernel must not rely on a key's memory starting as zeros.
template <class Key>
Key dirty() {
  Key key;
  std::memset(&key, 0xa5, sizeof(key));
  return key;
}

struct AesKeys {
  AesKeys(const kernels::Kernel& kernel, ByteView key) {
    kernel.expand_encryption_key(encryption, key);
    kernel.expand_decryption_key(decryption, key);
  }
  AesKey encryption = dirty<AesKey>(), decryption = dirty<AesKey>();
};

}  // namespace

void KernelTest::SetUp() {
  kernel_ = kernels::find_kernel(GetParam());
  if (kernel_ == nullptr) GTEST_SKIP() << "this CPU lacks the kernel " << GetParam();
}

void KernelTest::TearDown() {
  if (IsSkipped()) return;
  EXPECT_EQ(ran_, GetParam()) << "the test did not run the kernel that it names";
}

bool KernelTest::same(std::string_view what, ByteView actual, ByteView expected) {
  if (as_text(actual) == as_text(expected)) return true;
  const auto difference = std::mismatch(actual.begin(), actual.end(), expected.begin(), expected.end());
  ADD_FAILURE() << what << ": wrong from byte " << difference.first - actual.begin() << " of "
                << actual.size();
  return false;
}

bool KernelTest::check(std::string_view what, ByteView in, ByteView expected, const Operation& operation) {
  for (const bool in_place : {false, true}) {
    const MutableBytes source = in_.hold(in, {.at_end = !in_place, .gap = in_gap_});
    const MutableBytes target =
        in_place ? source : out_.reserve(in.size(), {.at_end = true, .gap = out_gap_});
    const bool results_right = operation(source, target.data());
    const bool margins_intact = in_.margins_intact() && out_.margins_intact();
    if (same("output", target, expected) && (in_place || same("input", source, in)) && results_right &&
        margins_intact) {
      continue;
    }
    ADD_FAILURE() << what << " of " << in.size() << " bytes" << (in_place ? " in place" : "")
                  << (margins_intact ? " failed" : " wrote outside its buffer");
    return false;
  }
  return true;
}

bool KernelTest::check_ecb(ByteView key, ByteView plaintext, ByteView ciphertext) {
  const AesKeys keys(kernel(), key);
  const auto with = [](auto ecb, const AesKey& expanded) {
    return [ecb, &expanded](ByteView in, uint8_t* out) {
      ecb(expanded, in.data(), out, in.size() / kBlockSize);
      return true;
    };
  };
  return check("ecb_encrypt", plaintext, ciphertext, with(kernel().ecb_encrypt, keys.encryption)) &&
         check("ecb_decrypt", ciphertext, plaintext, with(kernel().ecb_decrypt, keys.decryption));
}

bool KernelTest::check_ctr(ByteView key, const Block& counter, ByteView plaintext, ByteView ciphertext) {
  auto expanded = dirty<AesKey>();
  kernel().expand_encryption_key(expanded, key);
  return check("ctr", plaintext, ciphertext, [&](ByteView in, uint8_t* out) {
    kernel().ctr(expanded, counter, in.data(), out, in.size());
    return true;
  });
}

bool KernelTest::check_cbc(ByteView key, const Block& iv, ByteView plaintext, ByteView ciphertext) {
  const AesKeys keys(kernel(), key);
  const ByteView last = ciphertext.empty() ? ByteView(iv) : ciphertext.last(kBlockSize);
  const auto with = [&](auto cbc, const AesKey& expanded) {
    return [cbc, &expanded, &iv, last](ByteView in, uint8_t* out) {
      Block chain = iv;
      cbc(expanded, chain, in.data(), out, in.size() / kBlockSize);
      return same("chain", chain, last);
    };
  };
  const auto as_stream = [&](ByteView in, uint8_t* out) {
    kernels::CbcStream stream{&keys.encryption, iv, in.data(), out, in.size() / kBlockSize};
    kernel().cbc_encrypt_streams({&stream, 1});
    return same("chain", stream.chain, last);
  };
  return check("cbc_encrypt", plaintext, ciphertext, with(kernel().cbc_encrypt, keys.encryption)) &&
         check("cbc_decrypt", ciphertext, plaintext, with(kernel().cbc_decrypt, keys.decryption)) &&
         check("cbc_encrypt_streams", plaintext, ciphertext, as_stream);
}

bool KernelTest::check_ghash(const Block& h, const Block& state, ByteView data, const Block& expected) {
  auto key = dirty<kernels::HashKey>();
  kernel().expand_hash_key(key, h);
  for (const bool at_end : {false, true}) {
    Block hash = state;
    kernel().ghash(key, hash, in_.hold(data, {at_end, in_gap_}));
    if (!same("ghash", hash, expected)) return false;
  }
  return true;
}

GcmKey KernelTest::gcm_key(ByteView key) {
  auto expanded = dirty<GcmKey>();
  Block h{};
  kernel().expand_encryption_key(expanded.aes, key);
  kernel().ecb_encrypt(expanded.aes, h.data(), h.data(), 1);
  kernel().expand_hash_key(expanded.hash, h);
  return expanded;
}

kernels::PreCounter KernelTest::pre_counter(const GcmKey& key, ByteView iv) {
  kernels::PreCounter j0{};
  if (iv.size() == 12) {
    j0.back() = 1;
    return {field_add(j0, iv), true};
  }
  kernel().ghash(key.hash, j0, iv);
  kernel().ghash(key.hash, j0, lengths_block(0, iv.size()));
  return j0;
}

bool KernelTest::check_gcm(ByteView key, ByteView iv, ByteView aad, ByteView plaintext, ByteView sealed) {
  const GcmKey expanded = gcm_key(key);
  const kernels::PreCounter j0 = pre_counter(expanded, iv);
  const ByteView ciphertext = sealed.first(plaintext.size());
  const ByteView tag = sealed.subspan(plaintext.size());
  const auto is_the_tag = [&](const Block& full) {
    return same("tag", ByteView(full).first(tag.size()), tag);
  };

  const auto plain = [&](auto gcm) {
    return [&, gcm](ByteView in, uint8_t* out) {
      const ByteView guarded_aad = aad_.hold(aad, {.at_end = in.data() != out, .gap = in_gap_});
      return is_the_tag(gcm(expanded, j0, guarded_aad, in, out));
    };
  };
  if (!check("gcm_seal", plaintext, ciphertext, plain(kernel().gcm_seal)) ||
      !check("gcm_open", ciphertext, plaintext, plain(kernel().gcm_open))) {
    return false;
  }
  if (kernel().fill_counter_cache == nullptr || iv.size() != 12 || !aad.empty()) return true;

  auto cache = dirty<kernels::CounterCache>();
  kernel().fill_counter_cache(cache, expanded.aes, j0);
  const auto cached = [&](auto gcm) {
    return [&, gcm](ByteView in, uint8_t* out) { return is_the_tag(gcm(expanded, cache, j0, in, out)); };
  };
  return check("gcm_seal_cached", plaintext, ciphertext, cached(kernel().gcm_seal_cached)) &&
         check("gcm_open_cached", ciphertext, plaintext, cached(kernel().gcm_open_cached));
}

INSTANTIATE_TEST_SUITE_P(Every, KernelTest, testing::ValuesIn(kKernelNames),
                         [](const auto& instance) { return instance.param; });

TEST_P(KernelTest, PassesItsStartUpCheck) { EXPECT_TRUE(kernels::passes_known_answers(kernel())); }

TEST(Kernels, AreAllInTheSuiteAndAllDifferent) {
  std::set<decltype(kernels::Kernel::gcm_seal)> bodies;
  for (const kernels::Kernel* kernel : kernels::supported_kernels()) {
    EXPECT_EQ(std::count(kKernelNames.begin(), kKernelNames.end(), kernel->name), 1) << kernel->name;
    EXPECT_TRUE(bodies.insert(kernel->gcm_seal).second) << kernel->name << " runs another kernel's code";
  }
  EXPECT_EQ(kernels::supported_kernels().back()->name, "portable");
}

}  // namespace gcmcrypt::test
