#include "format/gcm/slots.h"

#include "base/random.h"
#include "base/text.h"
#include "cipher/gcm.h"
#include "keys/derive.h"
#include "keys/key_text.h"

namespace gcmcrypt::format {
namespace {

// A slot's key seals one message, which is why its IV can be fixed.
class SlotKey {
 public:
  SlotKey(SlotType type, ByteView ikm, ByteView salt) : gcm_(derive(type, ikm, salt)) {}

  void seal_onto(Bytes& body, ByteView content, const Header& header) const {
    const size_t size = content.size() + cipher::kTagSize;
    body.resize(body.size() + size);
    gcm_.seal(kZeroIv, header.prefix(), content, MutableBytes(body).last(size));
  }

  // Opens what ends the slot's body.
  [[nodiscard]] bool open(const Slot& slot, MutableBytes content, const Header& header) const {
    return gcm_.open(kZeroIv, header.prefix(), ByteView(slot.body).last(content.size() + cipher::kTagSize),
                     content);
  }

 private:
  static constexpr std::array<uint8_t, 12> kZeroIv{};

  static Secret<32> derive(SlotType type, ByteView ikm, ByteView salt) {
    constexpr std::string_view kInfo[] = {"gcmcrypt/v1/shared", "gcmcrypt/v1/passphrase",
                                          "gcmcrypt/v1/x25519", "gcmcrypt/v1/recipients"};
    Secret<32> key;
    keys::hkdf_sha256(ikm, salt, as_bytes(kInfo[static_cast<size_t>(type) - 1]), key);
    return key;
  }

  cipher::Gcm gcm_;
};

SlotKey x25519_slot_key(ByteView agreed, const keys::PublicKey& ephemeral, const keys::PublicKey& recipient) {
  Bytes salt;
  append(salt, ephemeral.bytes);
  append(salt, recipient.bytes);
  return {SlotType::kX25519, agreed, salt};
}

// Shared-key and passphrase slots both end with a salt and the sealed file key.
Slot seal_salted(Slot slot, ByteView ikm, const FileKey& file_key, const Header& header) {
  std::array<uint8_t, kSaltSize> salt{};
  fill_random(salt);
  append(slot.body, salt);
  SlotKey(slot.type, ikm, salt).seal_onto(slot.body, file_key, header);
  return slot;
}

bool open_salted(const Slot& slot, ByteView ikm, FileKey& file_key, const Header& header) {
  const ByteView salt = ByteView(slot.body).last(kSaltSize + kSealedKeySize).first(kSaltSize);
  return SlotKey(slot.type, ikm, salt).open(slot, file_key, header);
}

Slot seal_x25519(const keys::PublicKey& recipient, const FileKey& file_key, const Header& header) {
  const auto ephemeral = keys::SecretKey::generate();
  const auto agreed = ephemeral.agree(recipient);
  if (!agreed) {
    throw Error(Failure::kUsage,
                keys::to_text(recipient) + " is a weak public key: anyone could read what is sent to it",
                "ask its owner for one made by `gcmcrypt keygen`");
  }
  Slot slot{SlotType::kX25519, {}};
  append(slot.body, ephemeral.public_key().bytes);
  x25519_slot_key(*agreed, ephemeral.public_key(), recipient).seal_onto(slot.body, file_key, header);
  return slot;
}

bool open_x25519(const Slot& slot, const keys::SecretKey& key, FileKey& file_key, const Header& header) {
  keys::PublicKey ephemeral;
  std::copy_n(slot.body.begin(), keys::kKeySize, ephemeral.bytes.begin());
  const auto agreed = key.agree(ephemeral);
  return agreed && x25519_slot_key(*agreed, ephemeral, key.public_key()).open(slot, file_key, header);
}

Slot seal_recipient_list(const Audience& audience, const FileKey& file_key, const Header& header) {
  Bytes list;
  for (const keys::PublicKey& recipient : audience.recipients) append(list, recipient.bytes);
  Slot slot{SlotType::kRecipients, {}};
  SlotKey(slot.type, file_key, {}).seal_onto(slot.body, list, header);
  return slot;
}

Error nothing_fits(const Header& header, const Keyring& keyring, const io::Source& source) {
  std::string readers;
  const auto mention = [&](size_t count, std::string_view noun) {
    if (count != 0) readers += (readers.empty() ? "it was encrypted for " : ", ") + counted(count, noun);
  };
  mention(header.count(SlotType::kShared), "shared key");
  mention(header.count(SlotType::kX25519), "public key");
  mention(header.count(SlotType::kPassphrase), "passphrase");
  if (readers.empty()) readers = "its kinds of key are unknown: a newer gcmcrypt may know them";

  const bool has_passphrase = header.find(SlotType::kPassphrase) != nullptr;
  if (has_passphrase && !keyring.passphrase) readers += "; -p asks for the passphrase";
  const bool only_passphrase = keyring.shared.empty() && keyring.secret.empty();
  const char* cause = !only_passphrase ? "none of the given keys opens it"
                      : has_passphrase ? "wrong passphrase"
                                       : "it has no passphrase, and no key was given";
  return {Failure::kWrongKey, source.name() + ": " + cause, readers};
}

}  // namespace

StretchedPassphrase::StretchedPassphrase(keys::Passphrase& passphrase, keys::Argon2Cost cost)
    : parameters{cost} {
  fill_random(parameters.salt);
  key = passphrase.stretch(parameters);
}

size_t Audience::slot_count() const {
  return shared.size() + recipients.size() + (passphrase ? 1 : 0) + (lists_recipients() ? 1 : 0);
}

Header seal_header(const FileKey& file_key, const Audience& audience) {
  const size_t count = audience.slot_count();
  if (count == 0 || count > kMaxSlots) {
    throw Error(Failure::kUsage, "these keys need " + counted(count, "slot") + ", and a file has 1 to 1024",
                "the list of recipients takes one, unless --hide-recipients is given");
  }
  Header header(count);
  for (const keys::SharedKey& key : audience.shared) {
    header.add(seal_salted({SlotType::kShared, {}}, key.bytes, file_key, header));
  }
  if (const auto& passphrase = audience.passphrase) {
    header.add(seal_salted({SlotType::kPassphrase, encode(passphrase->parameters)}, passphrase->key, file_key,
                           header));
  }
  for (const keys::PublicKey& recipient : audience.recipients)
    header.add(seal_x25519(recipient, file_key, header));
  if (audience.lists_recipients()) header.add(seal_recipient_list(audience, file_key, header));
  return header;
}

OpenedSlot open_header(const Header& header, const Keyring& keyring, const io::Source& source) {
  FileKey file_key;
  for (const Slot& slot : header.slots()) {
    if (slot.type == SlotType::kShared) {
      for (const keys::SharedKey& key : keyring.shared) {
        if (open_salted(slot, key.bytes, file_key, header)) return {file_key, std::nullopt};
      }
    } else if (slot.type == SlotType::kX25519) {
      for (const keys::SecretKey& key : keyring.secret) {
        if (open_x25519(slot, key, file_key, header)) return {file_key, key.public_key()};
      }
    }
  }

  if (const Slot* slot = header.find(SlotType::kPassphrase); slot != nullptr && keyring.passphrase) {
    const keys::Argon2Parameters parameters = argon2_parameters_of(*slot);
    if (parameters.cost.is_costly() && !keyring.allow_costly_kdf) {
      throw Error(Failure::kUsage,
                  source.name() + ": its passphrase costs too much to try unasked (Argon2 with " +
                      std::to_string(parameters.cost.memory_kib) +
                      " KiB, passes: " + std::to_string(parameters.cost.passes) + ")",
                  "if you trust the file, use --allow-costly-kdf");
    }
    if (open_salted(*slot, keyring.passphrase().stretch(parameters), file_key, header)) {
      return {file_key, std::nullopt};
    }
  }
  throw nothing_fits(header, keyring, source);
}

std::optional<std::vector<keys::PublicKey>> open_recipient_list(const Header& header, const FileKey& file_key,
                                                                const io::Source& source) {
  std::vector<keys::PublicKey> recipients(header.count(SlotType::kX25519));
  const Slot* slot = header.find(SlotType::kRecipients);
  if (slot == nullptr) return recipients.empty() ? std::optional(recipients) : std::nullopt;

  Bytes list(slot->body.size() - cipher::kTagSize);
  if (list.size() != recipients.size() * keys::kKeySize ||
      !SlotKey(slot->type, file_key, {}).open(*slot, list, header)) {
    throw source.damaged("its list of recipients does not open, or does not match its slots",
                         "the list is only the writer's claim: `gcmcrypt decrypt` does not need it");
  }
  ByteView rest = list;
  for (keys::PublicKey& recipient : recipients) io::move_front(rest, recipient.bytes);
  return recipients;
}

}  // namespace gcmcrypt::format
