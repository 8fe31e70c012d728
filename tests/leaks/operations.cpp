#include "operations.h"

#include <algorithm>

#include "cipher/cbc.h"
#include "cipher/record_cipher.h"

namespace gcmcrypt::test {
namespace {

using cipher::kTagSize;
using kernels::Block;
using kernels::kBlockSize;
using kernels::Kernel;

constexpr size_t kStreams = 35;
uint8_t scratch[kStreams][kLongestText + kTagSize];

MutableBytes space(size_t size, size_t index = 0) { return {scratch[index], size}; }
ByteView whole_blocks(ByteView text) { return text.first(text.size() / kBlockSize * kBlockSize); }

Block iv_block(const Secrets& secrets) {
  Block block;
  std::copy(secrets.iv.begin(), secrets.iv.end(), block.begin());
  return block;
}

void gcm_seal(const Kernel& kernel, const Secrets& secrets) {
  const cipher::Gcm gcm(secrets.key, kernel);
  const MutableBytes sealed = space(secrets.text.size() + kTagSize);
  gcm.seal(secrets.iv.first(12), {}, secrets.text, sealed);
  // With any other length of IV, the counter too is secret.
  gcm.seal(secrets.iv, secrets.text, secrets.text, sealed);
}

// The forged tag first differs in its last byte if the secrets are zeros, and earlier if they are random.
template <bool kForged>
void gcm_open(const Kernel& kernel, const Secrets& secrets) {
  const cipher::Gcm gcm(secrets.key, kernel);
  const size_t size = secrets.text.size();
  const MutableBytes sealed = space(size + kTagSize);
  const ByteView iv = ByteView(secrets.iv).first(kForged ? 16 : 12);
  gcm.seal(iv, secrets.key, secrets.text, sealed);
  if (kForged) {
    for (size_t i = 0; i + 1 < kTagSize; ++i) sealed[size + i] ^= secrets.iv[i];
    sealed.back() ^= 1;
  }
  static_cast<void>(gcm.open(iv, secrets.key, sealed, sealed.first(size)));
}

// Crosses the boundary at which the counter cache goes stale.
constexpr unsigned kRecords = 8;
void records(const Kernel& kernel, const Secrets& secrets) {
  cipher::RecordCipher cipher(secrets.record_key, secrets.iv.first<12>(), kernel);
  const MutableBytes sealed = space(secrets.text.size() + kTagSize);
  for (uint64_t number = 256 - kRecords / 2; number < 256 + kRecords / 2; ++number) {
    cipher.seal(number, secrets.text, sealed);
    static_cast<void>(cipher.open(number, sealed, space(secrets.text.size(), 1)));
  }
}

void ecb_and_ctr(const Kernel& kernel, const Secrets& secrets) {
  const ByteView text = secrets.text;
  kernels::AesKey key;
  kernel.expand_encryption_key(key, secrets.key);
  const Block public_counter{};
  kernel.ctr(key, public_counter, text.data(), scratch[0], text.size());
  kernel.ecb_encrypt(key, text.data(), scratch[0], text.size() / kBlockSize);
  kernel.expand_decryption_key(key, secrets.key);
  kernel.ecb_decrypt(key, text.data(), scratch[0], text.size() / kBlockSize);
}

void cbc(const Kernel& kernel, const Secrets& secrets) {
  const ByteView text = whole_blocks(secrets.text);
  Block chain = iv_block(secrets);
  cipher::CbcEncryptionKey(secrets.key, kernel).encrypt(chain, text, space(text.size()));
  cipher::CbcDecryptionKey(secrets.key, kernel).decrypt(chain, text, space(text.size()));
}

void cbc_streams(const Kernel& kernel, const Secrets& secrets) {
  const cipher::CbcEncryptionKey key(secrets.key, kernel);
  std::array<cipher::CbcStream, kStreams> streams;
  for (size_t i = 0; i < kStreams; ++i) {
    const ByteView text = whole_blocks(secrets.text.first(secrets.text.size() / (2 + i % 9)));
    streams[i] = {&key, iv_block(secrets), text, space(text.size(), i)};
  }
  // Few streams may have code of their own.
  for (const size_t count : {kStreams, size_t{13}})
    cipher::cbc_encrypt_streams(std::span(streams).first(count));
}

void leaky_branch(const Kernel& kernel, const Secrets& secrets) {
  gcm_seal(kernel, secrets);
  if ((secrets.key[0] & 1) != 0) asm volatile("nop");
}

void leaky_index(const Kernel& kernel, const Secrets& secrets) {
  static Bytes table(16 * kMiB, 1);
  gcm_seal(kernel, secrets);
  scratch[0][0] = table[load_big_endian<uint32_t>(secrets.key.data()) % table.size()];
}

}  // namespace

std::span<const Operation> product_operations() {
  static constexpr Operation kOperations[] = {
      {"gcm-seal", 0, gcm_seal},
      {"gcm-open", 1, gcm_open<false>},
      {"gcm-open-forged", 1, gcm_open<true>},
      {"records", kRecords, records},
      {"ecb-and-ctr", 0, ecb_and_ctr},
      {"cbc", 0, cbc},
      {"cbc-streams", 0, cbc_streams},
  };
  return kOperations;
}

std::span<const Operation> leaky_operations() {
  static constexpr Operation kOperations[] = {{"leaky-branch", 0, leaky_branch},
                                              {"leaky-index", 0, leaky_index}};
  return kOperations;
}

}  // namespace gcmcrypt::test
