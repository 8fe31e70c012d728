#include "cipher/record_cipher.h"

#include <bit>

#include "cipher/counter_table.h"
#include "cipher/gcm_steps.h"

namespace gcmcrypt::cipher {

RecordCipher::RecordCipher(Key key, BaseIv base_iv, const kernels::Kernel& kernel)
    : generation_(new_generation()), kernel_(&kernel) {
  expand_gcm_key(kernel, key_, key);
  store_words(first_j0_, j0_of(base_iv));
}

RecordCipher& RecordCipher::operator=(const RecordCipher& other) {
  if (this == &other) return *this;
  CounterTable::forget(generation_);
  key_ = other.key_;
  first_j0_ = other.first_j0_;
  generation_ = other.generation_;
  kernel_ = other.kernel_;
  return *this;
}

RecordCipher::~RecordCipher() {
  CounterTable::forget(generation_);
  wipe(&key_, sizeof key_);
  wipe(j0_);
}

// Not inlined, so that a short record need not save the registers that this uses.
template <bool kSealing>
[[gnu::noinline]] kernels::Block RecordCipher::run_long(uint64_t number, ByteView in, uint8_t* out) {
  CounterTable& table = kSealing ? sealing_table : opening_table;
  if (const auto* cache = table.find(*kernel_, key_.aes, generation_, number, j0_, in.size()))
    return (kSealing ? kernel_->gcm_seal_cached : kernel_->gcm_open_cached)(key_, *cache, j0_, in, out);
  return (kSealing ? kernel_->gcm_seal : kernel_->gcm_open)(key_, j0_, {}, in, out);
}

template <bool kSealing>
[[gnu::always_inline]] inline kernels::Block RecordCipher::run(uint64_t number, ByteView in, uint8_t* out) {
  const Words count = words_of(htobe64(number), 0);
  store_words(j0_, std::bit_cast<Words, kernels::Block>(first_j0_) ^
                       __builtin_shufflevector(count, count, 2, 0, 1, 3));
  if (in.size() >= CounterTable::kMinRecordSize) return run_long<kSealing>(number, in, out);
  return (kSealing ? kernel_->gcm_seal : kernel_->gcm_open)(key_, j0_, {}, in, out);
}

void RecordCipher::seal(uint64_t number, ByteView plaintext, MutableBytes sealed) {
  seal_with(plaintext, sealed, [&](ByteView in, uint8_t* out) { return run<true>(number, in, out); });
}

bool RecordCipher::open(uint64_t number, ByteView sealed, MutableBytes plaintext) {
  return open_with(sealed, plaintext, [&](ByteView in, uint8_t* out) { return run<false>(number, in, out); });
}

}  // namespace gcmcrypt::cipher
