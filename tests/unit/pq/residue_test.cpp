// Runs each operation of ML-KEM under two secrets. Whatever then differs on the stack came from the secret.
#include <gtest/gtest.h>

#include <functional>

#include "keys/pq/ml_kem.h"
#include "support/samples.h"
#include "support/stack.h"

namespace gcmcrypt::keys::ml_kem {
namespace {

using test::kStackWords, test::take_stack;

class MlKemResidue : public testing::Test {
 protected:
  void SetUp() override {
#if defined(GCMCRYPT_SANITIZED)
    GTEST_SKIP() << "a sanitizer changes what is on the stack";
#endif
  }

  size_t secret_words(const std::function<void()>& call) {
    for (run_ = 0; run_ < 3; ++run_) observe(call);  // the first run only binds symbols
    size_t count = 0;
    for (size_t i = 0; i < kStackWords; ++i) count += stacks_[1][i] != stacks_[2][i];
    return count;
  }

  Secret<kSeedSize> seed;
  SecretKey key{seed};
  Encapsulation made{};

 private:
  [[gnu::noinline]] void change_secrets() {
    std::ranges::copy(samples_.bytes(kSeedSize), seed.begin());
    key = SecretKey(seed);
    made = key.public_key().encapsulate();
  }

  [[gnu::noinline]] void observe(const std::function<void()>& call) {
    change_secrets();
    take_stack(latest_.data());
    call();
    take_stack(latest_.data());
    stacks_[run_] = latest_;
  }

  test::Samples samples_{1};
  size_t run_ = 0;
  std::vector<uint64_t> latest_ = std::vector<uint64_t>(kStackWords), stacks_[3];
};

TEST_F(MlKemResidue, OfTheInnerSchemeIsFound) {
  pke::DecryptionKey inner{};
  EXPECT_GT(secret_words([&] { pke::decrypt(inner, made.ciphertext); }), 0);
}

// Each result is built in place, so that this test leaves no copy of its own.
TEST_F(MlKemResidue, OfEachOperationIsNil) {
  EXPECT_EQ(secret_words([&] { new (&key) SecretKey(seed); }), 0);
  EXPECT_EQ(secret_words([&] {
              new (&made) Encapsulation(key.public_key().encapsulate(std::span(seed).first<32>()));
            }),
            0);
  EXPECT_EQ(secret_words([&] { new (&made.secret) SharedSecret(key.decapsulate(made.ciphertext)); }), 0);
}

}  // namespace
}  // namespace gcmcrypt::keys::ml_kem
