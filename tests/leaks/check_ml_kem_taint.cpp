// valgrind check_ml_kem_taint
//
// Marks ML-KEM's seed and message as undefined, so that memcheck reports each branch or address that depends
// on them. Prints the number of reports of each operation, and whether the marks reached its result.
#include <valgrind/memcheck.h>

#include <cstdio>

#include "keys/pq/ml_kem.h"

namespace ml_kem = gcmcrypt::keys::ml_kem;

void ml_kem::declassify(ByteView bytes) { VALGRIND_MAKE_MEM_DEFINED(bytes.data(), bytes.size()); }

namespace {

void report(const char* operation, gcmcrypt::ByteView result) {
  static unsigned earlier = 0;
  uint8_t undefined_bits = 0;
  const bool marked = VALGRIND_GET_VBITS(result.data(), &undefined_bits, 1) == 1 && undefined_bits != 0;
  const unsigned reports = VALGRIND_COUNT_ERRORS;
  std::printf("%s: %u reports, result %s\n", operation, reports - earlier, marked ? "secret" : "public");
  earlier = reports;
}

}  // namespace

int main() {
  gcmcrypt::Secret<ml_kem::kSeedSize> seed;
  gcmcrypt::Secret<32> m;
  VALGRIND_MAKE_MEM_UNDEFINED(seed.data(), seed.size());
  VALGRIND_MAKE_MEM_UNDEFINED(m.data(), m.size());

  const ml_kem::SecretKey key(seed);
  report("key generation", key.public_key().bytes());

  auto [ciphertext, secret] = key.public_key().encapsulate(m);
  report("encapsulation", secret);

  ml_kem::declassify(ciphertext);
  report("decapsulation", key.decapsulate(ciphertext));
  ciphertext[0] ^= 1;
  report("rejection", key.decapsulate(ciphertext));

  if (key.decapsulate(ciphertext) == secret) std::puts("the damage went unnoticed");
  report("a deliberate branch", secret);
}
