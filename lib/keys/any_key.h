// A key of any kind, as a plain value. Each kind has a file in kinds/ and a row in key_text.cpp.
#pragma once

#include "keys/key.h"

namespace gcmcrypt::keys {

enum class Secrecy { kPublic, kSecret, kShared };

// One way to write a key: `prefix`, "1", and `size` bytes in Bech32.
struct Spelling {
  std::string_view prefix;
  Secrecy secrecy;
  size_t size = kKeySize;
};

// What the program knows about a kind of key. A function that does not apply is null.
struct KeyKind {
  std::string_view name;                // as in "a post-quantum key"
  std::span<const Spelling> spellings;  // we write the first of each secrecy
  bool (*is_valid_public)(ByteView public_key) = nullptr;
  Bytes (*public_half)(ByteView secret) = nullptr;
  // The X25519 key within, which senders and their proofs use.
  PublicKey (*x25519_public)(ByteView public_key) = nullptr;
  SecretKey (*x25519_secret)(ByteView secret) = nullptr;
};

extern const KeyKind kSharedKey;
extern const KeyKind kX25519Key;  // SSH keys too
extern const KeyKind kXWingKey;
extern const KeyKind kPluginKey;  // it has no fixed spelling, and its bytes are its text

// Its bytes are wiped when it is destroyed.
class AnyKey {
 public:
  // `bytes` must be valid for the kind.
  AnyKey(const KeyKind& kind, Secrecy secrecy, ByteView bytes)
      : kind_(&kind), secrecy_(secrecy), bytes_(bytes.begin(), bytes.end()) {}
  AnyKey(const PublicKey& key) : AnyKey(kX25519Key, Secrecy::kPublic, key.bytes) {}
  AnyKey(const SecretKey& key) : AnyKey(kX25519Key, Secrecy::kSecret, key.bytes()) {}
  AnyKey(const SharedKey& key) : AnyKey(kSharedKey, Secrecy::kShared, key.bytes) {}
  // A new secret or shared key. Plugins make their own.
  static AnyKey generate(const KeyKind& kind);

  const KeyKind& kind() const { return *kind_; }
  bool is(const KeyKind& kind) const { return kind_ == &kind; }
  Secrecy secrecy() const { return secrecy_; }
  bool is_public() const { return secrecy_ == Secrecy::kPublic; }
  ByteView bytes() const { return bytes_; }

  // What a writer encrypts to: a secret key's public half, which costs a key operation, or else the key
  // itself. For a plugin's identity that is "age1NAME" alone, as files list it.
  AnyKey public_half() const;
  // Empty for a kind that has no X25519 key within; the second also for a public key.
  std::optional<PublicKey> x25519_public() const;
  std::optional<SecretKey> x25519_secret() const;

  // Both take a time that does not depend on where two secrets differ.
  bool operator==(const AnyKey& other) const;
  bool operator<(const AnyKey& other) const;

 private:
  const KeyKind* kind_;
  Secrecy secrecy_;
  SecretBytes bytes_;
};

}  // namespace gcmcrypt::keys
