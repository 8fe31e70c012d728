#include "tunnel/noise.h"

#include <algorithm>

#include "cipher/gcm.h"
#include "keys/derive.h"

namespace gcmcrypt::tunnel {
namespace {

using cipher::kTagSize;
using keys::kKeySize;

std::array<uint8_t, 12> iv_of(uint64_t nonce) {
  std::array<uint8_t, 12> iv{};
  std::copy_n(big_endian(nonce).begin(), 8, iv.begin() + 4);
  return iv;
}

// Noise's HKDF is RFC 5869 with the chaining key for a salt, and no info.
template <size_t kCount>
std::array<Key, kCount> derive(const Key& chaining_key, ByteView material) {
  Secret<32 * kCount> output;
  keys::hkdf_sha256(material, chaining_key, {}, output);
  std::array<Key, kCount> parts;
  for (size_t i = 0; i < kCount; ++i) std::copy_n(output.begin() + 32 * i, 32, parts[i].begin());
  return parts;
}

keys::PublicKey public_key_at(ByteView bytes) {
  keys::PublicKey key;
  std::copy_n(bytes.begin(), kKeySize, key.bytes.begin());
  return key;
}

constexpr std::string_view kSharedProtocol = "Noise_NNpsk0_25519_AESGCM_SHA256";
constexpr std::string_view kPublicProtocol = "Noise_IK_25519_AESGCM_SHA256";
static_assert(kSharedProtocol.size() <= 32 && kPublicProtocol.size() <= 32, "longer names are hashed");

}  // namespace

Handshake::Handshake(std::string_view protocol, ByteView prologue) {
  std::copy(protocol.begin(), protocol.end(), hash_.begin());
  chaining_key_ = hash_;
  mix_hash(prologue);
}

Handshake Handshake::shared(ByteView prologue, const Key& psk) {
  Handshake handshake(kSharedProtocol, prologue);
  handshake.mix_psk(psk);  // psk
  return handshake;
}

Handshake Handshake::public_client(ByteView prologue, const keys::SecretKey& own,
                                   const keys::PublicKey& server) {
  Handshake handshake(kPublicProtocol, prologue);
  handshake.static_ = own;
  handshake.remote_static_ = server;
  handshake.mix_hash(server.bytes);  // <- s
  return handshake;
}

Handshake Handshake::public_server(ByteView prologue, const keys::SecretKey& own) {
  Handshake handshake(kPublicProtocol, prologue);
  handshake.static_ = own;
  handshake.mix_hash(own.public_key().bytes);  // <- s
  return handshake;
}

std::optional<Bytes> Handshake::write_first(const keys::SecretKey& ephemeral, ByteView payload) {
  ephemeral_ = ephemeral;
  Bytes message(ephemeral.public_key().bytes.begin(), ephemeral.public_key().bytes.end());
  mix_ephemeral(ephemeral.public_key());  // e
  if (static_ && remote_static_) {
    if (!mix_agreement(ephemeral, *remote_static_)) return std::nullopt;  // es
    encrypt_and_hash(static_->public_key().bytes, message);               // s
    if (!mix_agreement(*static_, *remote_static_)) return std::nullopt;   // ss
  }
  encrypt_and_hash(payload, message);
  return message;
}

std::optional<Bytes> Handshake::read_first(ByteView message) {
  std::optional<Key> agreement;
  return try_first(message, agreement);
}

std::optional<Bytes> Handshake::try_first(ByteView message, std::optional<Key>& agreement) {
  const size_t sealed_static_size = static_ ? kKeySize + kTagSize : 0;
  if (message.size() < kKeySize + sealed_static_size + kTagSize) return std::nullopt;
  remote_ephemeral_ = public_key_at(message);
  mix_ephemeral(remote_ephemeral_);  // e
  if (static_) {
    if (!agreement) agreement = static_->agree(remote_ephemeral_);
    if (!agreement) return std::nullopt;
    mix_key(*agreement);                                                                  // es
    const auto client = decrypt_and_hash(message.subspan(kKeySize, sealed_static_size));  // s
    if (!client) return std::nullopt;
    remote_static_ = public_key_at(*client);
    if (!mix_agreement(*static_, *remote_static_)) return std::nullopt;  // ss
  }
  return decrypt_and_hash(message.subspan(kKeySize + sealed_static_size));
}

std::optional<Bytes> Handshake::write_second(const keys::SecretKey& ephemeral, ByteView payload) {
  Bytes message(ephemeral.public_key().bytes.begin(), ephemeral.public_key().bytes.end());
  mix_ephemeral(ephemeral.public_key());                                                  // e
  if (!mix_agreement(ephemeral, remote_ephemeral_)) return std::nullopt;                  // ee
  if (remote_static_ && !mix_agreement(ephemeral, *remote_static_)) return std::nullopt;  // se
  encrypt_and_hash(payload, message);
  return message;
}

std::optional<Bytes> Handshake::read_second(ByteView message) {
  if (!ephemeral_ || message.size() < kKeySize + kTagSize) return std::nullopt;
  remote_ephemeral_ = public_key_at(message);
  mix_ephemeral(remote_ephemeral_);                                                 // e
  if (!mix_agreement(*ephemeral_, remote_ephemeral_)) return std::nullopt;          // ee
  if (static_ && !mix_agreement(*static_, remote_ephemeral_)) return std::nullopt;  // se
  return decrypt_and_hash(message.subspan(kKeySize));
}

TransportKeys Handshake::split(Role role) const {
  const auto [to_server, to_client] = derive<2>(chaining_key_, {});
  return role == Role::kClient ? TransportKeys{to_server, to_client} : TransportKeys{to_client, to_server};
}

void Handshake::mix_hash(ByteView data) { hash_ = keys::sha256({hash_, data}); }

void Handshake::mix_key(ByteView material) {
  const auto [chaining_key, key] = derive<2>(chaining_key_, material);
  chaining_key_ = chaining_key;
  key_ = key;
  nonce_ = 0;
}

void Handshake::mix_psk(const Key& psk) {
  const auto [chaining_key, for_hash, key] = derive<3>(chaining_key_, psk);
  chaining_key_ = chaining_key;
  mix_hash(for_hash);
  key_ = key;
  nonce_ = 0;
}

void Handshake::mix_ephemeral(const keys::PublicKey& key) {
  mix_hash(key.bytes);
  // Under a psk alone, this is what makes each handshake's key a fresh one.
  if (!uses_static_keys()) mix_key(key.bytes);
}

bool Handshake::mix_agreement(const keys::SecretKey& own, const keys::PublicKey& remote) {
  const auto agreed = own.agree(remote);
  if (agreed) mix_key(*agreed);
  return agreed.has_value();
}

// Both patterns have a key before they encrypt anything, so Noise's case of no key never arises.
void Handshake::encrypt_and_hash(ByteView plaintext, Bytes& message) {
  message.resize(message.size() + plaintext.size() + kTagSize);
  const MutableBytes sealed = MutableBytes(message).last(plaintext.size() + kTagSize);
  cipher::Gcm(key_).seal(iv_of(nonce_++), hash_, plaintext, sealed);
  mix_hash(sealed);
}

std::optional<Bytes> Handshake::decrypt_and_hash(ByteView sealed) {
  Bytes plaintext(sealed.size() - kTagSize);
  if (!cipher::Gcm(key_).open(iv_of(nonce_++), hash_, sealed, plaintext)) return std::nullopt;
  mix_hash(sealed);
  return plaintext;
}

Key next_key(const Key& key) {
  const Key zeros;
  Secret<32 + kTagSize> sealed;
  cipher::Gcm(key).seal(iv_of(UINT64_MAX), {}, zeros, sealed);
  return Key(std::span(sealed).first<32>());
}

}  // namespace gcmcrypt::tunnel
