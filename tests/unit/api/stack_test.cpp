// How much stack the calls need, against what the header promises.
#include <pthread.h>

#include <algorithm>
#include <functional>

#include "fixture.h"

namespace gcmcrypt::test {
namespace {

// Runs `work` on a painted stack, and sees how far down the paint has gone.
size_t stack_used_by(std::function<void()> work) {
  static constexpr uint8_t kPaint = 0xa5;
  struct Job {
    std::function<void()> work;
    Bytes stack = Bytes(2 * kMiB, kPaint);
    const uint8_t* top = nullptr;
  } job{std::move(work)};
  const auto run = [](void* argument) -> void* {
    Job& its = *static_cast<Job*>(argument);
    its.top = static_cast<const uint8_t*>(__builtin_frame_address(0));
    its.work();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, job.stack.data(), job.stack.size());
  pthread_t thread;
  if (pthread_create(&thread, &attributes, run, &job) != 0) throw std::runtime_error("no thread");
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  return static_cast<size_t>(job.top -
                             &*std::ranges::find_if(job.stack, [](uint8_t b) { return b != kPaint; }));
}

class ApiStack : public Api {
 protected:
  void SetUp() override {
#if defined(GCMCRYPT_SANITIZED)
    GTEST_SKIP() << "sanitizers enlarge every frame";
#endif
  }

  // Each kind of call, and a failure, for unwinding takes stack too.
  void use(const gcmcrypt_keys* set) {
    for (const unsigned flags : {unsigned{GCMCRYPT_ARMOR}, unsigned{GCMCRYPT_HIDE_RECIPIENTS}, 0U}) {
      must(gcmcrypt_options_set_flags(options.get(), flags, &error));
      file = encrypted(set, data, options.get());
      if (flags != GCMCRYPT_HIDE_RECIPIENTS) must(decrypt(file, set));
    }
    must(gcmcrypt_reader_open(Into(reader), set, options.get(), read_from, &file, file.size(), &error));
    size_t got = 0;
    must(gcmcrypt_reader_read(reader.get(), 1, out.data(), out.size(), &got, &error));
    file.pop_back();
    EXPECT_EQ(decrypt(file, set), GCMCRYPT_E_DAMAGED);
  }

  void use_with_sender(int kind) {
    const auto set = keys_of(new_key(kind));
    std::string text(GCMCRYPT_KEY_TEXT_SIZE, 0);
    must(gcmcrypt_keys_public(set.get(), text.data(), text.size(), &error));
    must(gcmcrypt_options_set_sender(options.get(), set.get(), &error));
    must(gcmcrypt_options_set_from(options.get(), keys_of(text.c_str()).get(), nullptr, 0, &error));
    use(set.get());
  }
};

TEST_F(ApiStack, PostQuantumKeysNeedNoMoreThanTheHeaderSays) {
  const size_t used = stack_used_by([&] { use_with_sender(GCMCRYPT_KEY_POST_QUANTUM); });
  EXPECT_LE(used, GCMCRYPT_STACK_SIZE);
  EXPECT_GT(used, 16 * kKiB) << "ML-KEM wipes this much";
}

TEST_F(ApiStack, OtherKeysNeedHalfOfThat) {
  const size_t used = stack_used_by([&] {
    use(keys_of(new_key(GCMCRYPT_KEY_SHARED)).get());
    const Owned<gcmcrypt_keys> phrase(gcmcrypt_keys_new());
    must(gcmcrypt_keys_add_passphrase(phrase.get(), "caf\xc3\xa9", 5, &error));
    must(gcmcrypt_options_set_argon2_cost(options.get(), 1, 8, &error));
    use(phrase.get());
    use_with_sender(GCMCRYPT_KEY_X25519);
  });
  EXPECT_LE(used, GCMCRYPT_STACK_SIZE / 2);
}

}  // namespace
}  // namespace gcmcrypt::test
