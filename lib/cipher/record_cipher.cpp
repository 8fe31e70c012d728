#include "cipher/record_cipher.h"

#include <algorithm>

#include "cipher/counter_table.h"
#include "cipher/gcm_steps.h"

namespace gcmcrypt::cipher {

RecordCipher::RecordCipher(Key key, BaseIv base_iv, const kernels::Kernel& kernel) : kernel_(&kernel) {
  set_key(key, base_iv);
}

RecordCipher& RecordCipher::operator=(const RecordCipher& other) {
  if (this == &other) return *this;
  CounterTable::forget(generation_);
  key_ = other.key_;
  base_iv_ = other.base_iv_;
  generation_ = other.generation_;
  kernel_ = other.kernel_;
  return *this;
}

RecordCipher::~RecordCipher() {
  CounterTable::forget(generation_);
  wipe(&key_, sizeof key_);
}

void RecordCipher::rekey(Key key, BaseIv base_iv) {
  CounterTable::forget(generation_);
  set_key(key, base_iv);
}

void RecordCipher::set_key(Key key, BaseIv base_iv) {
  generation_ = new_generation();
  expand_gcm_key(*kernel_, key_, key);
  std::ranges::copy(base_iv, base_iv_.begin());
}

void RecordCipher::seal(uint64_t number, ByteView plaintext, MutableBytes sealed) {
  store_j0(j0_, base_iv_, number);
  seal_with(plaintext, sealed, [&](ByteView in, uint8_t* out) {
    const auto* cache = sealing_table.find(*kernel_, key_.aes, generation_, number, j0_, in.size());
    return cache != nullptr ? kernel_->gcm_seal_cached(key_, *cache, j0_, in, out)
                            : kernel_->gcm_seal(key_, j0_, {}, in, out);
  });
}

bool RecordCipher::open(uint64_t number, ByteView sealed, MutableBytes plaintext) {
  store_j0(j0_, base_iv_, number);
  return open_with(sealed, plaintext, [&](ByteView in, uint8_t* out) {
    const auto* cache = opening_table.find(*kernel_, key_.aes, generation_, number, j0_, in.size());
    return cache != nullptr ? kernel_->gcm_open_cached(key_, *cache, j0_, in, out)
                            : kernel_->gcm_open(key_, j0_, {}, in, out);
  });
}

}  // namespace gcmcrypt::cipher
