#include "keys/derive.h"

#include <algorithm>
#include <stdexcept>

#include "keys/hashes.h"

namespace gcmcrypt::keys {
namespace {

template <class Mac>
void expand(ByteView prk, Parts info, MutableBytes out) {
  if (out.size() > 255 * Mac::kSize) throw std::length_error("HKDF cannot give that many bytes");
  const Mac keyed(prk);
  Secret<Mac::kSize> block;
  for (uint8_t counter = 1; !out.empty(); ++counter) {
    const ByteView previous = counter == 1 ? ByteView() : ByteView(block);
    block = Mac(keyed).absorb({previous}).absorb(info).absorb({ByteView(&counter, 1)}).finish();
    const size_t size = std::min(out.size(), block.size());
    std::copy_n(block.begin(), size, out.begin());
    out = out.subspan(size);
  }
}

}  // namespace

Secret<32> sha256(Parts message) { return Sha256::of(message); }
Secret<64> sha512(Parts message) { return Sha512::of(message); }

Secret<32> hmac_sha256(ByteView key, Parts message) { return Hmac<Sha256>(key).absorb(message).finish(); }

void hkdf_sha256(ByteView ikm, ByteView salt, ByteView info, MutableBytes out) {
  expand<Hmac<Sha256>>(hmac_sha256(salt, {ikm}), {info}, out);
}

void hkdf_expand_sha512(ByteView prk, Parts info, MutableBytes out) { expand<Hmac<Sha512>>(prk, info, out); }

}  // namespace gcmcrypt::keys
