#include "tunnel/terms.h"

#include <algorithm>

#include "keys/derive.h"

namespace gcmcrypt::tunnel {

TunnelKey::TunnelKey(const keys::SharedKey& key) {
  keys::hkdf_sha256(key.bytes, {}, as_bytes("gcmcrypt/v1/tunnel"), psk_);
  id_ = keys::sha256({as_bytes("gcmcrypt/v1/key-id"), psk_});
}

TunnelKey::TunnelKey(const keys::SecretKey& key) : secret_(key), id_(key.public_key().bytes) {}

Handshake TunnelKey::begin(ByteView prologue, const std::optional<keys::PublicKey>& server) const {
  if (!secret_) return Handshake::shared(prologue, psk_);
  return server ? Handshake::public_client(prologue, *secret_, *server)
                : Handshake::public_server(prologue, *secret_);
}

const TunnelKey* Credentials::find(const KeyId& id) const {
  const auto found = std::ranges::find(keys, id, &TunnelKey::id);
  return found != keys.end() ? &*found : nullptr;
}

Features Features::from_byte(uint8_t byte) {
  return {(byte & 1) != 0,  (byte & 2) != 0,  (byte & 4) != 0,   (byte & 8) != 0,
          (byte & 16) != 0, (byte & 32) != 0, (byte & 128) != 0, (byte & 64) != 0};
}

uint8_t Features::byte() const {
  return static_cast<uint8_t>((hybrid ? 1 : 0) | (standby ? 2 : 0) | (reverse ? 4 : 0) | (echo ? 8 : 0) |
                              (resume ? 16 : 0) | (ports ? 32 : 0) | (datagrams ? 64 : 0) |
                              (reuse ? 128 : 0));
}

}  // namespace gcmcrypt::tunnel
