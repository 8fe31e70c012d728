// HYBRID: an ML-KEM secret, mixed into the keys that Noise gave.
#pragma once

#include "keys/pq/ml_kem.h"
#include "tunnel/noise.h"

namespace gcmcrypt::tunnel {

// The keys that replace `noise`, which are those of the end `role`.
TransportKeys hybrid_keys(Role role, const TransportKeys& noise, ByteView handshake_hash, ByteView secret,
                          ByteView ciphertext);

// The body of a client's KEY record, and its keys from then on.
struct HybridClient {
  // None if the server's key has the wrong size, or fails the check of FIPS 203.
  static std::optional<HybridClient> encapsulate(const Handshake& finished, ByteView encapsulation_key);

  keys::ml_kem::Ciphertext ciphertext;
  TransportKeys keys;
};

// What a server needs when KEY comes.
struct HybridSecrets {
  Secret<keys::ml_kem::kSeedSize> seed;
  TransportKeys noise;
  Key handshake_hash;
};

// A server's key pair for one connection.
class HybridServer {
 public:
  HybridServer();
  explicit HybridServer(const HybridSecrets& secrets) : secrets_(secrets), key_(secrets.seed) {}

  ByteView encapsulation_key() const { return key_.public_key().bytes(); }
  // Once message 2 is written.
  void bind(const Handshake& finished);
  // A false ciphertext gives keys under which nothing verifies.
  TransportKeys decapsulate(std::span<const uint8_t, keys::ml_kem::kCiphertextSize> ciphertext) const;
  const HybridSecrets& secrets() const { return secrets_; }

 private:
  HybridSecrets secrets_;
  keys::ml_kem::SecretKey key_;
};

}  // namespace gcmcrypt::tunnel
