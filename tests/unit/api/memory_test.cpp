// Failed allocations, and what is left in freed memory. The linker sends operator new and delete through
// here, which works under the sanitizers too; AddressSanitizer finds any leak.
#include <malloc.h>

#include "fixture.h"
#include "keys/key_text.h"

namespace {

// These watch only the thread that sets them.
thread_local int64_t allocations_left = INT64_MAX;
thread_local bool stays_exhausted = false;
thread_local std::string_view watched;
thread_local size_t sightings = 0;

// Memory starts clean, so that what is seen in it was put there by its latest owner.
void* cleared(void* memory) {
  return watched.empty() ? memory : std::memset(memory, 0, malloc_usable_size(memory));
}

bool may_allocate() {
  --allocations_left;
  return stays_exhausted ? allocations_left >= 0 : allocations_left != -1;
}

void examine(void* memory) {
  if (watched.empty() || memory == nullptr) return;
  sightings += memmem(memory, malloc_usable_size(memory), watched.data(), watched.size()) != nullptr;
}

}  // namespace

#define WRAP(Result, symbol, parameters)        \
  extern "C" Result __real_##symbol parameters; \
  extern "C" Result __wrap_##symbol parameters

WRAP(void*, _Znwm, (size_t size)) {
  return may_allocate() ? cleared(__real__Znwm(size)) : throw std::bad_alloc();
}
WRAP(void*, _Znam, (size_t size)) {
  return may_allocate() ? cleared(__real__Znam(size)) : throw std::bad_alloc();
}
WRAP(void*, _ZnwmSt11align_val_t, (size_t size, size_t alignment)) {
  return may_allocate() ? cleared(__real__ZnwmSt11align_val_t(size, alignment)) : throw std::bad_alloc();
}
WRAP(void*, _ZnwmRKSt9nothrow_t, (size_t size, const std::nothrow_t& tag)) {
  return may_allocate() ? cleared(__real__ZnwmRKSt9nothrow_t(size, tag)) : nullptr;
}
WRAP(void, _ZdlPv, (void* memory)) {
  examine(memory);
  __real__ZdlPv(memory);
}
WRAP(void, _ZdlPvm, (void* memory, size_t size)) {
  examine(memory);
  __real__ZdlPvm(memory, size);
}
WRAP(void, _ZdlPvSt11align_val_t, (void* memory, size_t alignment)) {
  examine(memory);
  __real__ZdlPvSt11align_val_t(memory, alignment);
}
WRAP(void, _ZdlPvmSt11align_val_t, (void* memory, size_t size, size_t alignment)) {
  examine(memory);
  __real__ZdlPvmSt11align_val_t(memory, size, alignment);
}

namespace gcmcrypt::test {
namespace {

#define STEP(call) \
  if (const gcmcrypt_status status = (call)) return status

class ApiMemory : public Api {
 protected:
  ApiMemory() {
    for (Bytes* bytes : {&file, &out}) bytes->reserve(2 * data.size());
  }

  // Every function that allocates, up to the first failure. It allocates nothing itself.
  gcmcrypt_status use_everything(unsigned flags) {
    const Owned<gcmcrypt_keys> set(gcmcrypt_keys_new()), lock(gcmcrypt_keys_new()),
        sender(gcmcrypt_keys_new());
    const Owned<gcmcrypt_options> chosen(gcmcrypt_options_new());
    Owned<gcmcrypt_reader> opened;
    Owned<gcmcrypt_gcm> gcm;
    error = {ENOMEM, "out of memory"};  // for the calls that take no error
    if (!set || !lock || !sender || !chosen) return GCMCRYPT_E_SYSTEM;
    STEP(gcmcrypt_gcm_new(Into(gcm), data.data(), 32));
    error = {};

    char text[3 * GCMCRYPT_KEY_TEXT_SIZE];
    STEP(gcmcrypt_keygen(GCMCRYPT_KEY_POST_QUANTUM, text, sizeof text, &error));
    STEP(gcmcrypt_keys_add(sender.get(), text, std::strlen(text), &error));
    STEP(gcmcrypt_keys_add_passphrase(lock.get(), phrase.data(), phrase.size(), &error));
    STEP(gcmcrypt_options_set_argon2_cost(chosen.get(), 1, 8, &error));
    file.clear();
    STEP(convert(gcmcrypt_encrypt_begin, lock.get(), chosen.get(), as_bytes(secrets), file, &error));
    STEP(gcmcrypt_keys_add_locked(set.get(), file.data(), file.size(), phrase.data(), phrase.size(), &error));
    STEP(gcmcrypt_keys_public(set.get(), text, sizeof text, &error));
    STEP(gcmcrypt_options_set_flags(chosen.get(), flags | GCMCRYPT_TRUST_READERS, &error));
    STEP(gcmcrypt_options_set_sender(chosen.get(), sender.get(), &error));
    STEP(gcmcrypt_options_set_from(chosen.get(), sender.get(), set.get(), 3600, &error));
    file.clear();
    out.clear();
    STEP(convert(gcmcrypt_encrypt_begin, set.get(), chosen.get(), data, file, &error));
    STEP(convert(gcmcrypt_decrypt_begin, set.get(), chosen.get(), file, out, &error));
    if (flags == GCMCRYPT_ARMOR) return GCMCRYPT_OK;
    STEP(gcmcrypt_reader_open(Into(opened), set.get(), chosen.get(), read_from, &file, file.size(), &error));
    size_t got = 0;
    return gcmcrypt_reader_read(opened.get(), 0, out.data(), out.size(), &got, &error);
  }

  const std::string phrase = "a passphrase that is nowhere else";
  const std::string kinds[3] = {key_text, new_key(GCMCRYPT_KEY_POST_QUANTUM), new_key(GCMCRYPT_KEY_SHARED)};
  const std::string secrets = kinds[0] + kinds[1] + kinds[2];
};

TEST_F(ApiMemory, EachAllocationCanFailOnceOrForGood) {
  for (const unsigned flags : {0U, unsigned{GCMCRYPT_ARMOR}}) {
    stays_exhausted = flags == 0;
    for (int64_t count = 0;; ++count) {
      allocations_left = count;
      const gcmcrypt_status status = use_everything(flags);
      const bool one_failed = std::exchange(allocations_left, INT64_MAX) < 0;
      // Some allocations, such as a sort's, can be done without.
      if (status == GCMCRYPT_OK || !one_failed) {
        ASSERT_EQ(status, GCMCRYPT_OK) << error.message;
        ASSERT_EQ(out, data);
        if (one_failed) continue;
        EXPECT_GT(count, 50);
        break;
      }
      ASSERT_EQ(error.system_errno, ENOMEM) << "allocation " << count << ": " << error.message;
      ASSERT_TRUE(fails(status, GCMCRYPT_E_SYSTEM, "out of memory")) << "allocation " << count;
    }
  }
}

TEST_F(ApiMemory, NoKeyIsLeftInFreedMemory) {
  std::vector<std::string> needles = {phrase, std::string(as_text(data).substr(0, 32))};
  for (const std::string& text : kinds) {
    needles.push_back(text.substr(25, 30));
    needles.emplace_back(as_text(keys::parse_key(text.substr(0, text.size() - 1), "").bytes()).substr(1, 30));
  }
  for (const std::string& needle : needles) {
    watched = needle;
    EXPECT_EQ(use_everything(0), GCMCRYPT_OK);
    EXPECT_EQ(std::exchange(sightings, 0), 0) << "needle " << &needle - needles.data();
  }
  watched = phrase;
  out.assign(phrase.begin(), phrase.end());
  out = Bytes();
  watched = {};
  EXPECT_EQ(sightings, 1) << "a careless copy went unseen";
}

}  // namespace
}  // namespace gcmcrypt::test
