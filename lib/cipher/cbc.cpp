#include "cipher/cbc.h"

#include "base/secret.h"
#include "cipher/checks.h"

namespace gcmcrypt::cipher {
namespace {

size_t checked_blocks(ByteView in, ByteView out) {
  check_buffers(in, out);
  if (in.size() % kBlockSize != 0) reject_call("CBC takes whole blocks");
  return in.size() / kBlockSize;
}

}  // namespace

CbcEncryptionKey::CbcEncryptionKey(ByteView key, const kernels::Kernel& kernel) : kernel_(&kernel) {
  check_key_size(key);
  kernel.expand_encryption_key(key_, key);
}

CbcEncryptionKey::~CbcEncryptionKey() { wipe(&key_, sizeof key_); }

void CbcEncryptionKey::encrypt(Block& chain, ByteView in, MutableBytes out) const {
  kernel_->cbc_encrypt(key_, chain, in.data(), out.data(), checked_blocks(in, out));
}

CbcDecryptionKey::CbcDecryptionKey(ByteView key, const kernels::Kernel& kernel) : kernel_(&kernel) {
  check_key_size(key);
  kernel.expand_decryption_key(key_, key);
}

CbcDecryptionKey::~CbcDecryptionKey() { wipe(&key_, sizeof key_); }

void CbcDecryptionKey::decrypt(Block& chain, ByteView in, MutableBytes out) const {
  kernel_->cbc_decrypt(key_, chain, in.data(), out.data(), checked_blocks(in, out));
}

void cbc_encrypt_streams(std::span<CbcStream> streams) {
  std::vector<kernels::CbcStream> work;
  work.reserve(streams.size());
  for (const CbcStream& stream : streams) {
    work.push_back({&stream.key->key_, stream.chain, stream.in.data(), stream.out.data(),
                    checked_blocks(stream.in, stream.out)});
  }
  // A kernel takes one key size at a time, so each run of like streams is one call.
  for (size_t start = 0, end = 0; start < streams.size(); start = end) {
    const CbcEncryptionKey& first = *streams[start].key;
    while (end < streams.size() && streams[end].key->kernel_ == first.kernel_ &&
           streams[end].key->key_.rounds == first.key_.rounds) {
      ++end;
    }
    first.kernel_->cbc_encrypt_streams(std::span(work).subspan(start, end - start));
  }
  for (size_t i = 0; i < streams.size(); ++i) streams[i].chain = work[i].chain;
}

}  // namespace gcmcrypt::cipher
