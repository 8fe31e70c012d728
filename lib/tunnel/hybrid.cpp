#include "tunnel/hybrid.h"

#include <algorithm>

#include "base/random.h"
#include "keys/derive.h"

namespace gcmcrypt::tunnel {

namespace ml_kem = keys::ml_kem;

TransportKeys hybrid_keys(Role role, const TransportKeys& noise, ByteView handshake_hash, ByteView secret,
                          ByteView ciphertext) {
  const bool is_client = role == Role::kClient;
  SecretBytes material;
  append(material, is_client ? noise.sending : noise.receiving);
  append(material, is_client ? noise.receiving : noise.sending);
  append(material, secret);
  Bytes info;
  append(info, as_bytes("gcmcrypt/v1/hybrid"));
  append(info, keys::sha256({ciphertext}));

  Secret<64> output;
  keys::hkdf_sha256(material, handshake_hash, info, output);
  const Key to_server{ByteView(output).first<32>()};
  const Key to_client{ByteView(output).last<32>()};
  return is_client ? TransportKeys{to_server, to_client} : TransportKeys{to_client, to_server};
}

std::optional<HybridClient> HybridClient::encapsulate(const Handshake& finished, ByteView encapsulation_key) {
  if (encapsulation_key.size() != ml_kem::kPublicKeySize) return std::nullopt;
  const auto key = ml_kem::PublicKey::parse(encapsulation_key.first<ml_kem::kPublicKeySize>());
  if (!key) return std::nullopt;
  const auto [ciphertext, secret] = key->encapsulate();
  return HybridClient{ciphertext, hybrid_keys(Role::kClient, finished.split(Role::kClient), finished.hash(),
                                              secret, ciphertext)};
}

HybridServer::HybridServer()
    : key_([this] {
        fill_random(secrets_.seed);
        return ml_kem::SecretKey(secrets_.seed);
      }()) {}

void HybridServer::bind(const Handshake& finished) {
  secrets_.noise = finished.split(Role::kServer);
  std::ranges::copy(finished.hash(), secrets_.handshake_hash.begin());
}

TransportKeys HybridServer::decapsulate(std::span<const uint8_t, ml_kem::kCiphertextSize> ciphertext) const {
  return hybrid_keys(Role::kServer, secrets_.noise, secrets_.handshake_hash, key_.decapsulate(ciphertext),
                     ciphertext);
}

}  // namespace gcmcrypt::tunnel
