// Every mode, on one vector type.
#pragma once

#include "kernels/x86/cbc_streams.h"
#include "kernels/x86/gcm.h"

namespace gcmcrypt::kernels {
namespace {

template <class V>
constexpr Kernel make_kernel(std::string_view name) {
  return {
      .name = name,
      .expand_encryption_key = expand_encryption_key<V>,
      .expand_decryption_key = expand_decryption_key<V>,
      .expand_hash_key = expand_hash_key<V>,
      .ecb_encrypt = ecb<V, Direction::kEncrypt>,
      .ecb_decrypt = ecb<V, Direction::kDecrypt>,
      .ctr = ctr<V>,
      .cbc_encrypt = cbc_encrypt<V>,
      .cbc_decrypt = cbc_decrypt<V>,
      .cbc_encrypt_streams = cbc_encrypt_streams<V>,
      .cbc_lanes = CbcLanes<V>::kLanes,
      .ghash = ghash<V>,
      .gcm_seal = gcm<V, Direction::kEncrypt>,
      .gcm_open = gcm<V, Direction::kDecrypt>,
      .fill_counter_cache = fill_counter_cache<V>,
      .gcm_seal_cached = gcm_cached<V, Direction::kEncrypt>,
      .gcm_open_cached = gcm_cached<V, Direction::kDecrypt>,
  };
}

}  // namespace
}  // namespace gcmcrypt::kernels
