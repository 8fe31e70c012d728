#include <bearssl.h>
#include <intel-ipsec-mb.h>
#include <openssl/evp.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "contenders.h"
#include "ghash_methods.h"

namespace gcmcrypt::bench {
namespace {

using kernels::Block;
using kernels::Kernel;
using Manager = std::shared_ptr<IMB_MGR>;

bool is_gcm(const Work& work) { return work.mode == Mode::kSeal || work.mode == Mode::kOpen; }
bool decrypts(const Work& work) { return work.mode == Mode::kOpen || work.mode == Mode::kCbcDecrypt; }

Run ipsec_mb_gcm(const Work& work, const Manager& manager) {
  const auto key = std::make_shared<gcm_key_data>();
  const bool wide = work.key_size == 32;
  (wide ? manager->gcm256_pre : manager->gcm128_pre)(work.key().data(), key.get());
  if (work.iv_size != 12) {  // only AES-256's sealing is asked for
    return [&work, key, manager](uint64_t number) {
      gcm_context_data context;
      manager->gcm256_init_var_iv(key.get(), &context, work.gcm_iv(number), work.iv_size, work.aad().data(),
                                  work.aad_size);
      manager->gcm256_enc_update(key.get(), &context, work.out(), work.in(), work.size);
      manager->gcm256_enc_finalize(key.get(), &context, work.out() + work.size, 16);
    };
  }
  if (work.mode == Mode::kSeal) {
    return [&work, key, seal = wide ? manager->gcm256_enc : manager->gcm128_enc](uint64_t number) {
      gcm_context_data context;
      seal(key.get(), &context, work.out(), work.in(), work.size, work.gcm_iv(number), work.aad().data(),
           work.aad_size, work.out() + work.size, 16);
    };
  }
  return [&work, key, open = wide ? manager->gcm256_dec : manager->gcm128_dec](uint64_t number) {
    gcm_context_data context;
    Block tag;
    open(key.get(), &context, work.out(), work.in(), work.size, work.gcm_iv(number), work.aad().data(),
         work.aad_size, tag.data(), 16);
    require(std::memcmp(tag.data(), work.tag(number).data(), 16) == 0, "IPsec-MB's opening");
  };
}

Run ipsec_mb_jobs(const Work& work, const Manager& manager) {
  struct alignas(64) Schedules {
    uint8_t encryption[256], decryption[256];
  };
  std::vector<Schedules> keys(work.streams);
  for (size_t i = 0; i < keys.size(); ++i) {
    (work.key_size == 32 ? manager->keyexp_256 : manager->keyexp_128)(work.key(i).data(), keys[i].encryption,
                                                                      keys[i].decryption);
  }
  return [&work, manager, keys](uint64_t) {
    for (size_t i = 0; i < keys.size(); ++i) {
      IMB_JOB& job = *IMB_GET_NEXT_JOB(manager.get());
      job.cipher_mode = work.mode == Mode::kCtr ? IMB_CIPHER_CNTR : IMB_CIPHER_CBC;
      job.cipher_direction = decrypts(work) ? IMB_DIR_DECRYPT : IMB_DIR_ENCRYPT;
      job.chain_order = decrypts(work) ? IMB_ORDER_HASH_CIPHER : IMB_ORDER_CIPHER_HASH;
      job.hash_alg = IMB_AUTH_NULL;
      job.enc_keys = keys[i].encryption;
      job.dec_keys = keys[i].decryption;
      job.key_len_in_bytes = work.key_size;
      job.iv = Work::kIv.data();
      job.iv_len_in_bytes = Work::kIv.size();
      job.src = work.in(i);
      job.dst = work.out(i);
      job.cipher_start_src_offset_in_bytes = 0;
      job.msg_len_to_cipher_in_bytes = work.size;
      IMB_SUBMIT_JOB_NOCHECK(manager.get());
    }
    while (IMB_FLUSH_JOB(manager.get()) != nullptr) {
    }
  };
}

// BearSSL works only in place, so its time includes a copy: a hundredth of it at most.
Run bearssl_ctr(const Work& work, const br_block_ctr_class& aes,
                const std::function<void(Block&, ByteView)>& ghash) {
  br_aes_gen_ctr_keys key;
  aes.init(&key.vtable, work.key().data(), work.key_size);
  return [&work, &aes, key, ghash](uint64_t number) {
    const uint8_t* iv = is_gcm(work) ? work.gcm_iv(number) : Work::kIv.data();
    std::memcpy(work.out(), work.in(), work.size);
    aes.run(&key.vtable, iv, 2, work.out(), work.size);
    if (!is_gcm(work)) return;
    Block tag{}, lengths{};
    std::ranges::copy(big_endian(uint64_t{8} * work.size), lengths.begin() + 8);
    ghash(tag, {work.out(), work.size});
    ghash(tag, lengths);
    aes.run(&key.vtable, iv, 1, tag.data(), tag.size());
    std::ranges::copy(tag, work.out() + work.size);
  };
}

template <class Keys>
Run bearssl_cbc(const Work& work, auto init, auto run) {
  Keys key;
  init(&key, work.key().data(), work.key_size);
  return [&work, key, run](uint64_t) {
    Block chain = Work::kIv;
    std::memcpy(work.out(), work.in(), work.size);
    run(&key, chain.data(), work.out(), work.size);
  };
}

Block hash_key(const Work& work) {
  br_aes_big_ctr_keys key;
  br_aes_big_ctr_init(&key, work.key().data(), work.key_size);
  Block h{};
  br_aes_big_ctr_run(&key, Block{}.data(), 0, h.data(), h.size());
  return h;
}

}  // namespace

Contender ipsec_mb(const Work& work, const Kernel& kernel) {
  const Manager manager(alloc_mb_mgr(0), free_mb_mgr);
  require(manager != nullptr, "starting IPsec-MB");
  std::string name = "IPsec-MB";
  if (kernel.name == "avx512") {
    init_mb_mgr_avx512(manager.get());
  } else if (kernel.name == "avx2") {
    init_mb_mgr_avx2(manager.get());
    name += " AVX2";
  } else {
    init_mb_mgr_sse(manager.get());
    name += " SSE";
  }
  return {name, is_gcm(work) ? ipsec_mb_gcm(work, manager) : ipsec_mb_jobs(work, manager)};
}

Contender openssl(const Work& work, const Kernel&) {
  const char* mode = is_gcm(work) ? "-gcm" : work.mode == Mode::kCtr ? "-ctr" : "-cbc";
  const EVP_CIPHER* cipher =
      EVP_get_cipherbyname(("aes-" + std::to_string(8 * work.key_size) + mode).c_str());
  const std::shared_ptr<EVP_CIPHER_CTX> context(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  require(EVP_CipherInit_ex(context.get(), cipher, nullptr, work.key().data(), nullptr,
                            decrypts(work) ? 0 : 1) == 1,
          "starting OpenSSL");
  EVP_CIPHER_CTX_set_padding(context.get(), 0);
  return {"OpenSSL", [&work, context](uint64_t number) {
            int written = 0;
            EVP_CipherInit_ex(context.get(), nullptr, nullptr, nullptr,
                              is_gcm(work) ? work.gcm_iv(number) : Work::kIv.data(), -1);
            EVP_CipherUpdate(context.get(), work.out(), &written, work.in(), static_cast<int>(work.size));
            if (!is_gcm(work)) return;
            Block tag = work.tag(number);
            if (decrypts(work)) EVP_CIPHER_CTX_ctrl(context.get(), EVP_CTRL_GCM_SET_TAG, 16, tag.data());
            require(EVP_CipherFinal_ex(context.get(), tag.data(), &written) == 1, "OpenSSL's GCM");
            if (!decrypts(work))
              EVP_CIPHER_CTX_ctrl(context.get(), EVP_CTRL_GCM_GET_TAG, 16, work.out() + work.size);
          }};
}

Contender bearssl_constant_time(const Work& work, const Kernel&) {
  return {"BearSSL ct64",
          bearssl_ctr(work, br_aes_ct64_ctr_vtable, [h = hash_key(work)](Block& state, ByteView text) {
            br_ghash_ctmul64(state.data(), h.data(), text.data(), text.size());
          })};
}

Contender tables(const Work& work, const Kernel&) {
  const std::string name = "lookup tables";
  if (work.mode == Mode::kCbcEncrypt) {
    return {name, bearssl_cbc<br_aes_big_cbcenc_keys>(work, br_aes_big_cbcenc_init, br_aes_big_cbcenc_run)};
  }
  const std::shared_ptr<test::Ghash> ghash = test::kTables.make(hash_key(work));
  return {name, bearssl_ctr(work, br_aes_big_ctr_vtable,
                            [ghash](Block& state, ByteView text) { ghash->absorb(state, text); })};
}

Contender bare_instructions(const Work& work, const Kernel&) {
  const auto gcm = [&work](uint64_t) {
    for (size_t done = 0; done < work.size; done += 512) {
      asm volatile(R"(.rept 12
        .irp n,0,1,2,3,4,5,6,7
          vaesenc %%zmm8, %%zmm\n, %%zmm\n
        .endr
        vpclmulqdq $0, %%zmm8, %%zmm8, %%zmm9
        vpclmulqdq $0, %%zmm8, %%zmm8, %%zmm9
      .endr)" ::
                       : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm9");
    }
    asm volatile("vzeroupper");
  };
  const auto cbc = [&work](uint64_t) {
    for (size_t done = 0; done < work.size * work.streams; done += 512) {
      asm volatile(R"(.rept 14
        .irp n,0,1,2,3,4,5,6,7
          vaesenc %%zmm8, %%zmm\n, %%zmm\n
        .endr
      .endr)" ::
                       : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7");
    }
    asm volatile("vzeroupper");
  };
  if (is_gcm(work)) return {"12 rounds and 3 multiplies", gcm, Output::kNone};
  return {"14 rounds", cbc, Output::kNone};
}

}  // namespace gcmcrypt::bench
