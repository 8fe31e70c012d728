// What threads may share. ThreadSanitizer is the judge, under `tests/run tsan`.
#include <pthread.h>

#include <thread>

#include "cipher/counter_table.h"
#include "cipher/record_cipher.h"
#include "fixture.h"

namespace gcmcrypt::test {
namespace {

void on_four_threads(const auto& work) {
  std::jthread threads[4];
  for (size_t i = 0; i < std::size(threads); ++i) threads[i] = std::jthread(work, i);
}

// The nonzero bytes of this thread's caches. A few are only record numbers.
size_t cached_bytes() {
  size_t count = 0;
  for (const cipher::CounterTable* table : {&cipher::sealing_table, &cipher::opening_table}) {
    for (const std::byte byte : std::as_bytes(std::span(table, 1))) count += byte != std::byte{0};
  }
  return count;
}

TEST_F(Api, ThreadsShareKeysAndOptions) {
  const auto sender = keys_of(new_key());
  const std::string more = new_key(GCMCRYPT_KEY_POST_QUANTUM) + new_key(GCMCRYPT_KEY_SHARED);
  const Owned<gcmcrypt_keys> phrase(gcmcrypt_keys_new());
  must(gcmcrypt_keys_add(keys.get(), more.data(), more.size(), &error));
  for (gcmcrypt_keys* set : {keys.get(), phrase.get()})
    must(gcmcrypt_keys_add_passphrase(set, "x", 1, &error));
  must(gcmcrypt_options_set_argon2_cost(options.get(), 1, 8, &error));
  must(gcmcrypt_options_set_sender(options.get(), sender.get(), &error));
  on_four_threads([&](size_t) {
    for (int round = 0; round < 10; ++round) {
      Bytes opened;
      EXPECT_EQ(convert(gcmcrypt_decrypt_begin, round % 2 == 0 ? keys.get() : phrase.get(), options.get(),
                        encrypted(keys.get(), data, options.get()), opened),
                GCMCRYPT_OK);
      EXPECT_EQ(opened, data);
    }
  });
}

TEST_F(Api, ThreadsShareAReaderAndAGcm) {
  must(open(file));
  Owned<gcmcrypt_gcm> gcm;
  must(gcmcrypt_gcm_new(Into(gcm), data.data(), 32));
  on_four_threads([&](size_t seed) {
    Samples samples(seed);
    for (int round = 0; round < 100; ++round) {
      const size_t offset = samples.below(data.size()), size = samples.below(3 * kChunk);
      Bytes part(size + 16), iv = samples.bytes(12);
      size_t got = 0;
      ASSERT_EQ(gcmcrypt_reader_read(reader.get(), offset, part.data(), size, &got, nullptr), GCMCRYPT_OK);
      uint8_t* const text = part.data();
      ASSERT_EQ(gcmcrypt_gcm_seal(gcm.get(), iv.data(), 12, nullptr, 0, text, got, text, got + 16),
                GCMCRYPT_OK);
      ASSERT_EQ(gcmcrypt_gcm_open(gcm.get(), iv.data(), 12, nullptr, 0, text, got + 16, text, got),
                GCMCRYPT_OK);
      ASSERT_EQ(as_text(part).substr(0, got), as_text(data).substr(offset, size));
    }
  });
}

TEST_F(Api, NoCallLeavesAKeyInItsThreadsCache) {
  if (cipher::active_kernel().fill_counter_cache == nullptr) GTEST_SKIP() << "this kernel has no cache";
  for (const auto function : {gcmcrypt_encrypt_begin, gcmcrypt_decrypt_begin}) {
    must(begin(function, append_to, &out));
    must(update(file));
    EXPECT_LT(cached_bytes(), 64);
    std::jthread([&] { EXPECT_EQ(finish(), GCMCRYPT_OK); }).join();
  }
  must(open(file));
  size_t got = 0;
  must(gcmcrypt_reader_read(reader.get(), 0, out.data(), out.size(), &got, &error));
  EXPECT_LT(cached_bytes(), 64);

  // The same look finds what a cipher leaves by itself.
  cipher::RecordCipher records(ByteView(data).first<32>(), ByteView(data).last<12>());
  records.seal(0, ByteView(data).first(kChunk), MutableBytes(out).first(kRecord));
  EXPECT_GT(cached_bytes(), 200);
}

TEST_F(Api, AThreadCanEndInsideACallback) {
  const auto end_thread = [](void*, const void*, size_t) -> int64_t { pthread_exit(nullptr); };
  must(begin(gcmcrypt_decrypt_begin, end_thread, nullptr));
  std::jthread([&] { ADD_FAILURE() << "it returned " << update(file); }).join();
  EXPECT_EQ(finish(), GCMCRYPT_E_USAGE);
}

}  // namespace
}  // namespace gcmcrypt::test
