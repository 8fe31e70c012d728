// Noise_NNpsk0_25519_AESGCM_SHA256 and Noise_IK_25519_AESGCM_SHA256, as in revision 34 of the framework.
#pragma once

#include "keys/key.h"

namespace gcmcrypt::tunnel {

using Key = Secret<32>;

// The end that dials is the client: Noise's initiator. Link::opens() tells which end sends OPEN.
enum class Role { kClient, kServer };

struct TransportKeys {
  Key sending;
  Key receiving;
};

// One end of one handshake. After a call fails the object is of no further use.
class Handshake {
 public:
  static Handshake shared(ByteView prologue, const Key& psk);
  static Handshake public_client(ByteView prologue, const keys::SecretKey& own,
                                 const keys::PublicKey& server);
  static Handshake public_server(ByteView prologue, const keys::SecretKey& own);

  // The writers return the message and the readers its payload. Each gives nothing for a message that
  // does not verify, or an X25519 result of zero. An ephemeral key serves one handshake only.
  std::optional<Bytes> write_first(const keys::SecretKey& ephemeral, ByteView payload);
  std::optional<Bytes> read_first(ByteView message);
  // `agreement` keeps the first X25519 for another try of this message with the same static key.
  std::optional<Bytes> try_first(ByteView message, std::optional<Key>& agreement);
  std::optional<Bytes> write_second(const keys::SecretKey& ephemeral, ByteView payload);
  std::optional<Bytes> read_second(ByteView message);

  // These three are valid after the second message.
  TransportKeys split(Role role) const;
  ByteView hash() const { return hash_; }
  const std::optional<keys::PublicKey>& remote_static() const { return remote_static_; }

 private:
  Handshake(std::string_view protocol, ByteView prologue);

  bool uses_static_keys() const { return static_.has_value(); }
  void mix_hash(ByteView data);
  void mix_key(ByteView material);
  void mix_psk(const Key& psk);
  void mix_ephemeral(const keys::PublicKey& key);
  [[nodiscard]] bool mix_agreement(const keys::SecretKey& own, const keys::PublicKey& remote);
  void encrypt_and_hash(ByteView plaintext, Bytes& message);
  std::optional<Bytes> decrypt_and_hash(ByteView sealed);

  Key chaining_key_;
  Key hash_;
  Key key_;
  uint64_t nonce_ = 0;
  std::optional<keys::SecretKey> static_;
  std::optional<keys::SecretKey> ephemeral_;
  std::optional<keys::PublicKey> remote_static_;
  keys::PublicKey remote_ephemeral_;
};

// Noise's Rekey().
Key next_key(const Key& key);

}  // namespace gcmcrypt::tunnel
