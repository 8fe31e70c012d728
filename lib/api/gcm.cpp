#include "cipher/gcm.h"

#include "api/boundary.h"
#include "base/secret.h"

using namespace gcmcrypt;
using namespace gcmcrypt::api;
using cipher::kTagSize;

struct gcmcrypt_gcm {
  cipher::Gcm cipher;
};

namespace {

static_assert(GCMCRYPT_GCM_TAG_SIZE == kTagSize);

// GCM's limit on a text. No IV or AAD comes near it but by mistake.
constexpr uint64_t kLongest = (uint64_t{1} << 36) - 32;

// These checks throw nothing, since a short message takes only tens of nanoseconds.
struct Buffer {
  bool is_valid() const { return size <= kLongest + kTagSize && (data != nullptr || size == 0); }
  bool overlaps(const Buffer& other) const {
    const auto a = reinterpret_cast<uintptr_t>(data), b = reinterpret_cast<uintptr_t>(other.data);
    return size != 0 && other.size != 0 && (a - b < other.size || b - a < size);
  }
  ByteView view() const { return {static_cast<const uint8_t*>(data), size}; }

  const void* data;
  size_t size;
};

bool can_run(const gcmcrypt_gcm* gcm, Buffer iv, Buffer aad, Buffer in, Buffer out) {
  return gcm != nullptr && iv.size != 0 && iv.is_valid() && aad.is_valid() && in.is_valid() &&
         out.is_valid() && (in.data == out.data || !in.overlaps(out)) && !aad.overlaps(out) &&
         !iv.overlaps(out);
}

}  // namespace

gcmcrypt_status gcmcrypt_gcm_new(gcmcrypt_gcm** gcm, const void* key, size_t key_size) {
  return guarded(nullptr, [&] {
    required(gcm, "gcm") = nullptr;
    if (key_size != 16 && key_size != 24 && key_size != 32) refuse("an AES key has 16, 24 or 32 bytes");
    *gcm = new gcmcrypt_gcm{cipher::Gcm(input_bytes(key, key_size, "key"))};
  });
}

gcmcrypt_status gcmcrypt_gcm_seal(const gcmcrypt_gcm* gcm, const void* iv, size_t iv_size, const void* aad,
                                  size_t aad_size, const void* in, size_t in_size, void* out,
                                  size_t out_capacity) {
  const Buffer nonce{iv, iv_size}, associated{aad, aad_size}, plaintext{in, in_size};
  const size_t size = in_size + kTagSize;
  if (size > out_capacity || !can_run(gcm, nonce, associated, plaintext, {out, size}))
    return GCMCRYPT_E_USAGE;
  return guarded_lock_free(nullptr, [&] {
    gcm->cipher.seal(nonce.view(), associated.view(), plaintext.view(), {static_cast<uint8_t*>(out), size});
  });
}

gcmcrypt_status gcmcrypt_gcm_open(const gcmcrypt_gcm* gcm, const void* iv, size_t iv_size, const void* aad,
                                  size_t aad_size, const void* in, size_t in_size, void* out,
                                  size_t out_capacity) {
  const Buffer nonce{iv, iv_size}, associated{aad, aad_size}, sealed{in, in_size};
  const size_t size = in_size - std::min(in_size, kTagSize);
  if (size > out_capacity || !can_run(gcm, nonce, associated, sealed, {out, size})) {
    if (out != nullptr) wipe(out, std::min(size, out_capacity));
    return GCMCRYPT_E_USAGE;
  }
  bool is_authentic = false;
  const gcmcrypt_status status = guarded_lock_free(nullptr, [&] {
    is_authentic =
        gcm->cipher.open(nonce.view(), associated.view(), sealed.view(), {static_cast<uint8_t*>(out), size});
  });
  return status == GCMCRYPT_OK && !is_authentic ? GCMCRYPT_E_DAMAGED : status;
}

void gcmcrypt_gcm_free(gcmcrypt_gcm* gcm) { delete gcm; }
