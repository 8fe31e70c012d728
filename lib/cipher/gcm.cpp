#include "cipher/gcm.h"

#include "cipher/gcm_steps.h"

namespace gcmcrypt::cipher {
namespace {

using Call = decltype(kernels::Kernel::gcm_seal);

// A hashed IV would reveal the hash key. It is wiped inline, since calling wipe() slows short messages.
struct WipedPreCounter : kernels::PreCounter {
  ~WipedPreCounter() {
    fill(0);
    asm volatile("" : : "m"(*this));
  }
};

// Not inlined, so that a 96-bit IV need not save the registers that this uses.
[[gnu::noinline]] kernels::Block run_with_hashed_iv(const kernels::Kernel& kernel, Call call,
                                                    const kernels::GcmKey& key, ByteView iv, ByteView aad,
                                                    ByteView in, uint8_t* out) {
  if (iv.empty()) reject_call("GCM needs an IV");
  kernels::Block lengths;
  store_words(lengths, words_of(0, htobe64(uint64_t{8} * iv.size())));
  WipedPreCounter j0{};
  kernel.ghash(key.hash, j0, iv);
  kernel.ghash(key.hash, j0, lengths);
  return call(key, j0, aad, in, out);
}

[[gnu::always_inline]] inline kernels::Block run(const kernels::Kernel& kernel, Call call,
                                                 const kernels::GcmKey& key, ByteView iv, ByteView aad,
                                                 ByteView in, uint8_t* out) {
  if (iv.size() != 12) [[unlikely]]
    return run_with_hashed_iv(kernel, call, key, iv, aad, in, out);
  WipedPreCounter j0;
  store_words(j0, j0_of(iv.first<12>()));
  j0.from_96_bits = true;
  return call(key, j0, aad, in, out);
}

}  // namespace

Gcm::Gcm(ByteView key, const kernels::Kernel& kernel) : kernel_(&kernel) {
  check_key_size(key);
  expand_gcm_key(kernel, key_, key);
}

Gcm::~Gcm() { wipe(&key_, sizeof key_); }

// The stack protector would slow short messages, and this writes only one fixed block on the stack.
__attribute__((no_stack_protector)) void Gcm::seal(ByteView iv, ByteView aad, ByteView plaintext,
                                                   MutableBytes sealed) const {
  seal_with(plaintext, sealed, [&](ByteView in, uint8_t* out) {
    return run(*kernel_, kernel_->gcm_seal, key_, iv, aad, in, out);
  });
}

bool Gcm::open(ByteView iv, ByteView aad, ByteView sealed, MutableBytes plaintext) const {
  return open_with(sealed, plaintext, [&](ByteView in, uint8_t* out) {
    return run(*kernel_, kernel_->gcm_open, key_, iv, aad, in, out);
  });
}

}  // namespace gcmcrypt::cipher
