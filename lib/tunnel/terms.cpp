#include "tunnel/terms.h"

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

}  // namespace gcmcrypt::tunnel
