#include "keys/openssl_kdf.h"

#include <md5.h>
#include <sha1.h>
#include <sha2.h>

#include <algorithm>

#include "keys/hashes.h"
#include "keys/shani.h"

namespace gcmcrypt::keys {
namespace {

// A digest that libsodium lacks, from libmd, and the HMAC (RFC 2104) that libmd lacks.
template <class State, size_t N, size_t kBlockSize, auto Init, auto Update, auto Final>
class MdDigest {
  struct Pads {
    State inner;
    State outer;
  };

  static void finish_hash(State* state, uint8_t* out) { Final(out, state); }

  static void start_padded(State& state, Secret<kBlockSize> key, uint8_t pad) {
    for (uint8_t& byte : key) byte ^= pad;
    Init(&state);
    Update(&state, key.data(), key.size());
  }

  static void start_mac(Pads* pads, const uint8_t* key, size_t size) {
    Secret<kBlockSize> block;
    if (size > kBlockSize) {
      std::ranges::copy(digest({{key, size}}), block.begin());
    } else {
      std::copy_n(key, size, block.begin());
    }
    start_padded(pads->inner, block, 0x36);
    start_padded(pads->outer, block, 0x5c);
  }

  static void update_mac(Pads* pads, const uint8_t* bytes, size_t size) { Update(&pads->inner, bytes, size); }

  static void finish_mac(Pads* pads, uint8_t* out) {
    Final(out, &pads->inner);
    Update(&pads->outer, out, N);
    Final(out, &pads->outer);
  }

 public:
  static Secret<N> digest(Parts message) { return hash<State, N, Init, Update, finish_hash>(message); }
  using Mac = Hmac<Pads, N, start_mac, update_mac, finish_mac>;
};

using Sha384 =
    MdDigest<SHA2_CTX, SHA384_DIGEST_LENGTH, SHA384_BLOCK_LENGTH, SHA384Init, SHA384Update, SHA384Final>;
using Sha1 = MdDigest<SHA1_CTX, SHA1_DIGEST_LENGTH, SHA1_BLOCK_LENGTH, SHA1Init, SHA1Update, SHA1Final>;
using Md5 = MdDigest<MD5_CTX, MD5_DIGEST_LENGTH, MD5_BLOCK_LENGTH, MD5Init, MD5Update, MD5Final>;

// Block `index` of `out` is cut where `out` ends.
void store_block(ByteView block, size_t index, MutableBytes out) {
  const MutableBytes rest = out.subspan(index * block.size());
  std::copy_n(block.begin(), std::min(rest.size(), block.size()), rest.begin());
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
    return [keyed = HmacSha256(passphrase), iterations](ByteView salt, MutableBytes out) {
      Secret<2 * HmacSha256::kSize> pair;
      for (uint32_t index = 0; index * pair.size() < out.size(); ++index) {
        for (const uint32_t half : {0U, 1U})
          store_block(pbkdf2_block(keyed, salt, 2 * index + half, 1), half, pair);
        iterate_on_shani(keyed.state().ictx.state, keyed.state().octx.state, pair, iterations);
        store_block(pair, index, out);
      }
    };
  }
#endif
  return pbkdf2_with<HmacSha256>(passphrase, iterations);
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
  if (digest == Digest::kSha384) return pbkdf2_with<Sha384::Mac>(passphrase, iterations);
  if (digest == Digest::kSha512) return pbkdf2_with<HmacSha512>(passphrase, iterations);
  if (digest == Digest::kSha1) return pbkdf2_with<Sha1::Mac>(passphrase, iterations);
  return pbkdf2_with<Md5::Mac>(passphrase, iterations);
}

Kdf bytes_to_key(Digest digest, ByteView passphrase) {
  if (digest == Digest::kSha256) return bytes_to_key_with(sha256, passphrase);
  if (digest == Digest::kSha384) return bytes_to_key_with(Sha384::digest, passphrase);
  if (digest == Digest::kSha512) return bytes_to_key_with(sha512, passphrase);
  if (digest == Digest::kSha1) return bytes_to_key_with(Sha1::digest, passphrase);
  return bytes_to_key_with(Md5::digest, passphrase);
}

}  // namespace gcmcrypt::keys
