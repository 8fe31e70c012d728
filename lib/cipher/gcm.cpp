#include "cipher/gcm.h"

#include <algorithm>

#include "cipher/gcm_steps.h"

namespace gcmcrypt::cipher {

Gcm::Gcm(ByteView key, const kernels::Kernel& kernel) : kernel_(&kernel) {
  check_key_size(key);
  expand_gcm_key(kernel, key_, key);
}

Gcm::~Gcm() { wipe(&key_, sizeof key_); }

kernels::Block Gcm::pre_counter_block(ByteView iv) const {
  if (iv.empty()) reject_call("GCM needs an IV");
  kernels::Block j0{};
  if (iv.size() == 12) {
    std::copy_n(iv.begin(), 12, j0.begin());
    j0.back() = 1;
  } else {
    kernels::Block lengths{};
    std::ranges::copy(big_endian(uint64_t{8} * iv.size()), lengths.begin() + 8);
    kernel_->ghash(key_.hash, j0, iv);
    kernel_->ghash(key_.hash, j0, lengths);
  }
  return j0;
}

void Gcm::seal(ByteView iv, ByteView aad, ByteView plaintext, MutableBytes sealed) const {
  const Secret<kernels::kBlockSize> j0(pre_counter_block(iv));
  seal_with(plaintext, sealed,
            [&](ByteView in, uint8_t* out) { return kernel_->gcm_seal(key_, j0, aad, in, out); });
}

bool Gcm::open(ByteView iv, ByteView aad, ByteView sealed, MutableBytes plaintext) const {
  const Secret<kernels::kBlockSize> j0(pre_counter_block(iv));
  return open_with(sealed, plaintext,
                   [&](ByteView in, uint8_t* out) { return kernel_->gcm_open(key_, j0, aad, in, out); });
}

}  // namespace gcmcrypt::cipher
