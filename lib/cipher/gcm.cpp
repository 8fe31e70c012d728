#include "cipher/gcm.h"

#include "cipher/gcm_steps.h"

namespace gcmcrypt::cipher {
namespace {

// J0. It is a secret, since a hashed IV would give H away.
struct PreCounter {
  PreCounter(const kernels::Kernel& kernel, const kernels::HashKey& key, ByteView iv) {
    if (iv.size() == 12) {
      store_j0(block, iv.first<12>(), 0);
      return;
    }
    if (iv.empty()) reject_call("GCM needs an IV");
    kernels::Block lengths;
    store_words(lengths, 0, htobe64(uint64_t{8} * iv.size()));
    kernel.ghash(key, block, iv);
    kernel.ghash(key, block, lengths);
  }
  // A call to wipe() would show in a short message's time.
  ~PreCounter() {
    block = {};
    asm volatile("" : : "m"(block));
  }

  kernels::Block block{};
};

}  // namespace

Gcm::Gcm(ByteView key, const kernels::Kernel& kernel) : kernel_(&kernel) {
  check_key_size(key);
  expand_gcm_key(kernel, key_, key);
}

Gcm::~Gcm() { wipe(&key_, sizeof key_); }

void Gcm::seal(ByteView iv, ByteView aad, ByteView plaintext, MutableBytes sealed) const {
  const PreCounter j0(*kernel_, key_.hash, iv);
  seal_with(plaintext, sealed,
            [&](ByteView in, uint8_t* out) { return kernel_->gcm_seal(key_, j0.block, aad, in, out); });
}

bool Gcm::open(ByteView iv, ByteView aad, ByteView sealed, MutableBytes plaintext) const {
  const PreCounter j0(*kernel_, key_.hash, iv);
  return open_with(sealed, plaintext, [&](ByteView in, uint8_t* out) {
    return kernel_->gcm_open(key_, j0.block, aad, in, out);
  });
}

}  // namespace gcmcrypt::cipher
