#include "cipher/record_cipher.h"

#include <endian.h>

#include <algorithm>

#include "cipher/counter_table.h"
#include "cipher/gcm_steps.h"

namespace gcmcrypt::cipher {

RecordCipher::RecordCipher(Key key, BaseIv base_iv, const kernels::Kernel& kernel) : kernel_(&kernel) {
  set_key(key, base_iv);
}

RecordCipher::~RecordCipher() {
  CounterTable::forget(generation_);
  wipe(&key_, sizeof key_);
  wipe(first_j0_);
  wipe(j0_);
}

void RecordCipher::rekey(Key key, BaseIv base_iv) {
  CounterTable::forget(generation_);
  set_key(key, base_iv);
}

void RecordCipher::set_key(Key key, BaseIv base_iv) {
  generation_ = new_generation();
  expand_gcm_key(*kernel_, key_, key);
  first_j0_ = {};
  std::ranges::copy(base_iv, first_j0_.begin());
  first_j0_.back() = 1;
}

void RecordCipher::set_number(uint64_t number) {
  // One 16-byte store: the kernel's load of a block stored in pieces would wait for the previous record.
  using Words = uint32_t __attribute__((vector_size(16)));
  Words words;
  std::memcpy(&words, first_j0_.data(), sizeof words);
  words ^= Words{0, htobe32(static_cast<uint32_t>(number >> 32)), htobe32(static_cast<uint32_t>(number)), 0};
  std::memcpy(j0_.data(), &words, sizeof words);
}

bool RecordCipher::can_use_table(size_t size) const {
  return size >= CounterTable::kMinRecordSize && kernel_->fill_counter_cache != nullptr;
}

void RecordCipher::seal(uint64_t number, ByteView plaintext, MutableBytes sealed) {
  set_number(number);
  seal_with(plaintext, sealed, [&](ByteView in, uint8_t* out) {
    if (can_use_table(in.size())) {
      const auto* cache =
          CounterTable::for_sealing().find(*kernel_, key_.aes, generation_, number, j0_, in.size());
      if (cache != nullptr) return kernel_->gcm_seal_cached(key_, *cache, j0_, in, out);
    }
    return kernel_->gcm_seal(key_, j0_, {}, in, out);
  });
}

bool RecordCipher::open(uint64_t number, ByteView sealed, MutableBytes plaintext) {
  set_number(number);
  return open_with(sealed, plaintext, [&](ByteView in, uint8_t* out) {
    if (can_use_table(in.size())) {
      const auto* cache =
          CounterTable::for_opening().find(*kernel_, key_.aes, generation_, number, j0_, in.size());
      if (cache != nullptr) return kernel_->gcm_open_cached(key_, *cache, j0_, in, out);
    }
    return kernel_->gcm_open(key_, j0_, {}, in, out);
  });
}

}  // namespace gcmcrypt::cipher
