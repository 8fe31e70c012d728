// Every mode, on one vector type.
#pragma once

#include "kernels/x86/cbc_streams.h"
#include "kernels/x86/gcm.h"
#include "kernels/x86/wiping.h"

namespace gcmcrypt::kernels {
namespace {

template <class V>
constexpr Kernel make_kernel(std::string_view name) {
  return {
      .name = name,
      .expand_encryption_key = Wiping<V, expand_encryption_key, kSpillArea>::call,
      .expand_decryption_key = Wiping<V, expand_decryption_key, kSpillArea>::call,
      .expand_hash_key = Wiping<V, expand_hash_key<V>, kSpillArea>::call,
      .ecb_encrypt = Wiping<V, ecb<V, Direction::kEncrypt>>::call,
      .ecb_decrypt = Wiping<V, ecb<V, Direction::kDecrypt>>::call,
      .ctr = Wiping<V, ctr<V>>::call,
      .cbc_encrypt = Wiping<V, cbc_encrypt>::call,
      .cbc_decrypt = Wiping<V, cbc_decrypt<V>>::call,
      .cbc_encrypt_streams = Wiping<V, cbc_encrypt_streams<V>>::call,
      .cbc_lanes = kCbcVectors<V> * V::kLanes,
      .ghash = Wiping<V, ghash<V>, kSpillArea>::call,
      .gcm_seal = gcm<V, Direction::kEncrypt>,
      .gcm_open = gcm<V, Direction::kDecrypt>,
      .fill_counter_cache = Wiping<V, fill_counter_cache<V>>::call,
      .gcm_seal_cached = gcm_cached<V, Direction::kEncrypt>,
      .gcm_open_cached = gcm_cached<V, Direction::kDecrypt>,
  };
}

template <class V>
constexpr Kernel with_wide_cbc(Kernel kernel) {
  kernel.cbc_encrypt_streams = Wiping<V, cbc_encrypt_streams_wide<V>>::call;
  kernel.cbc_lanes *= 2;
  return kernel;
}

}  // namespace
}  // namespace gcmcrypt::kernels
