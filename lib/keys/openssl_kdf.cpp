#include "keys/openssl_kdf.h"

#include <md5.h>
#include <sha1.h>
#include <sha2.h>

#include <algorithm>

#include "keys/hashes.h"
#include "keys/shani.h"

namespace gcmcrypt::keys {
namespace {

// The digests that libsodium lacks come from libmd, whose last step takes its arguments the other way round.
template <class State, auto Final>
void md_final(State* state, uint8_t* digest) {
  Final(digest, state);
}

template <class State, size_t N, size_t kBlockSize, auto Init, auto Update, auto Final>
using MdHash = Hash<State, N, kBlockSize, Init, Update, md_final<State, Final>>;

using Sha384 =
    MdHash<SHA2_CTX, SHA384_DIGEST_LENGTH, SHA384_BLOCK_LENGTH, SHA384Init, SHA384Update, SHA384Final>;
using Sha1 = MdHash<SHA1_CTX, SHA1_DIGEST_LENGTH, SHA1_BLOCK_LENGTH, SHA1Init, SHA1Update, SHA1Final>;
using Md5 = MdHash<MD5_CTX, MD5_DIGEST_LENGTH, MD5_BLOCK_LENGTH, MD5Init, MD5Update, MD5Final>;

// Block `index` of `out` is cut where `out` ends.
void store_block(ByteView block, size_t index, MutableBytes out) {
  const MutableBytes rest = out.subspan(index * block.size());
  std::copy_n(block.begin(), std::min(rest.size(), block.size()), rest.begin());
  wipe_vector_registers();
}

template <class Mac>
Secret<Mac::kSize> pbkdf2_block(const Mac& keyed, ByteView salt, uint32_t index, uint32_t iterations) {
  auto link = Mac(keyed).absorb({salt, big_endian(index + 1)}).finish();
  auto sum = link;
  for (uint32_t done = 1; done < iterations; ++done) {
    link = Mac(keyed).absorb({link}).finish();
    for (size_t i = 0; i < Mac::kSize; ++i) sum[i] ^= link[i];
  }
  return sum;
}

template <class Mac>
Kdf pbkdf2_with(ByteView passphrase, uint32_t iterations) {
  return [keyed = Mac(passphrase), iterations](ByteView salt, MutableBytes out) {
    for (uint32_t index = 0; index * Mac::kSize < out.size(); ++index) {
      store_block(pbkdf2_block(keyed, salt, index, iterations), index, out);
    }
  };
}

Kdf pbkdf2_sha256(ByteView passphrase, uint32_t iterations) {
#if defined(__x86_64__)
  if (has_shani()) {
    using Mac = Hmac<Sha256>;
    return [keyed = Mac(passphrase), inner = Mac::padded(passphrase, Mac::kInnerPad),
            outer = Mac::padded(passphrase, Mac::kOuterPad), iterations](ByteView salt, MutableBytes out) {
      Secret<2 * Mac::kSize> pair;
      for (uint32_t index = 0; index * pair.size() < out.size(); ++index) {
        for (const uint32_t half : {0U, 1U})
          store_block(pbkdf2_block(keyed, salt, 2 * index + half, 1), half, pair);
        iterate_on_shani(inner, outer, pair, iterations);
        store_block(pair, index, out);
      }
    };
  }
#endif
  return pbkdf2_with<Hmac<Sha256>>(passphrase, iterations);
}

template <size_t N>
Kdf bytes_to_key_with(Secret<N> (*digest)(Parts), ByteView passphrase) {
  return [digest, text = SecretBytes(passphrase.begin(), passphrase.end())](ByteView salt, MutableBytes out) {
    Secret<N> block;
    for (size_t index = 0; index * N < out.size(); ++index) {
      block = digest({index == 0 ? ByteView() : ByteView(block), text, salt});
      store_block(block, index, out);
    }
  };
}

}  // namespace

Kdf pbkdf2(Digest digest, ByteView passphrase, uint32_t iterations) {
  if (digest == Digest::kSha256) return pbkdf2_sha256(passphrase, iterations);
  if (digest == Digest::kSha384) return pbkdf2_with<Hmac<Sha384>>(passphrase, iterations);
  if (digest == Digest::kSha512) return pbkdf2_with<Hmac<Sha512>>(passphrase, iterations);
  if (digest == Digest::kSha1) return pbkdf2_with<Hmac<Sha1>>(passphrase, iterations);
  return pbkdf2_with<Hmac<Md5>>(passphrase, iterations);
}

Kdf bytes_to_key(Digest digest, ByteView passphrase) {
  if (digest == Digest::kSha256) return bytes_to_key_with(sha256, passphrase);
  if (digest == Digest::kSha384) return bytes_to_key_with(Sha384::of, passphrase);
  if (digest == Digest::kSha512) return bytes_to_key_with(sha512, passphrase);
  if (digest == Digest::kSha1) return bytes_to_key_with(Sha1::of, passphrase);
  return bytes_to_key_with(Md5::of, passphrase);
}

}  // namespace gcmcrypt::keys
