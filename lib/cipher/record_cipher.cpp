#include "cipher/record_cipher.h"

#include <algorithm>

#include "cipher/gcm_steps.h"

namespace gcmcrypt::cipher {

RecordCipher::RecordCipher(Key key, BaseIv base_iv, const kernels::Kernel& kernel) : kernel_(&kernel) {
  rekey(key, base_iv);
}

RecordCipher::~RecordCipher() {
  wipe(&key_, sizeof key_);
  wipe(first_j0_);
  wipe(j0_);
}

void RecordCipher::rekey(Key key, BaseIv base_iv) {
  expand_gcm_key(*kernel_, key_, key);
  first_j0_ = {};
  std::ranges::copy(base_iv, first_j0_.begin());
  first_j0_.back() = 1;
}

void RecordCipher::set_number(uint64_t number) {
  j0_ = first_j0_;
  const auto bytes = big_endian(number);
  for (size_t i = 0; i < bytes.size(); ++i) j0_[4 + i] ^= bytes[i];
}

void RecordCipher::seal(uint64_t number, ByteView plaintext, MutableBytes sealed) {
  set_number(number);
  seal_with(plaintext, sealed,
            [&](ByteView in, uint8_t* out) { return kernel_->gcm_seal(key_, j0_, {}, in, out); });
}

bool RecordCipher::open(uint64_t number, ByteView sealed, MutableBytes plaintext) {
  set_number(number);
  return open_with(sealed, plaintext,
                   [&](ByteView in, uint8_t* out) { return kernel_->gcm_open(key_, j0_, {}, in, out); });
}

}  // namespace gcmcrypt::cipher
