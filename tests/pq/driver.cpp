// Lets test_pq.py call lib/keys/pq. Each line in is an operation and two arguments, in hexadecimal after an
// "x". Each line out is the result's bytes, or is empty for a refusal.
#include <cstdio>
#include <iostream>

#include "keys/pq/sha3.h"
#include "keys/pq/xwing.h"
#include "support/samples.h"

namespace gcmcrypt::keys {
namespace {

template <size_t N>
std::span<const uint8_t, N> exactly(const Bytes& bytes) {
  if (bytes.size() != N) throw std::invalid_argument("an argument has the wrong size");
  return ByteView(bytes).first<N>();
}

void print(Parts parts) {
  for (const ByteView part : parts) {
    for (const uint8_t byte : part) std::printf("%02x", byte);
  }
}

void run(const std::string& operation, const Bytes& a, const Bytes& b) {
  if (operation == "sha3_256") {
    print({Sponge::sha3_256({a, b}).squeeze<32>()});
  } else if (operation == "sha3_512") {
    print({Sponge::sha3_512({a, b}).squeeze<64>()});
  } else if (operation == "shake_128" || operation == "shake_256") {
    Sponge sponge = operation == "shake_128" ? Sponge::shake128({a, b}) : Sponge::shake256({a, b});
    print({sponge.squeeze<1>(), sponge.squeeze<135>(), sponge.squeeze<32>(), sponge.squeeze<332>()});
  } else if (operation == "public") {
    print({ml_kem::SecretKey(exactly<64>(a)).public_key().bytes()});
  } else if (operation == "encapsulate") {
    const auto key = ml_kem::PublicKey::parse(exactly<1184>(a));
    if (!key) return;
    const auto [ciphertext, secret] = b.empty() ? key->encapsulate() : key->encapsulate(exactly<32>(b));
    print({secret, ciphertext});
  } else if (operation == "decapsulate") {
    const auto key =
        a.size() == 64 ? ml_kem::SecretKey(exactly<64>(a)) : ml_kem::SecretKey::parse(exactly<2400>(a));
    if (key) print({key->decapsulate(exactly<1088>(b))});
  } else if (operation == "xwing_public") {
    print({xwing::SecretKey(Secret<32>(exactly<32>(a))).public_key().bytes()});
  } else if (operation == "xwing_encapsulate") {
    const auto key = xwing::PublicKey::parse(exactly<1216>(a));
    if (!key) return;
    const auto result = b.empty() ? key->encapsulate() : key->encapsulate(exactly<64>(b));
    if (result) print({result->secret, result->ciphertext});
  } else if (operation == "xwing_decapsulate") {
    const auto secret = xwing::SecretKey(Secret<32>(exactly<32>(a))).decapsulate(exactly<1120>(b));
    if (secret) print({*secret});
  } else {
    throw std::invalid_argument("no such operation");
  }
}

}  // namespace
}  // namespace gcmcrypt::keys

int main() try {
  using gcmcrypt::test::from_hex;
  for (std::string operation, a, b; std::cin >> operation >> a >> b;) {
    gcmcrypt::keys::run(operation, from_hex(a.substr(1)), from_hex(b.substr(1)));
    std::puts("");
    std::fflush(stdout);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "pq_driver: %s\n", error.what());
  return 2;
}
