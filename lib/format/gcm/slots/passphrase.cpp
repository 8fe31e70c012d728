#include "format/gcm/slots/passphrase.h"

#include <algorithm>

#include "base/random.h"

namespace gcmcrypt::format {
namespace {

constexpr size_t kParametersSize = 24;

class PassphraseRecipient : public Recipient {
 public:
  PassphraseRecipient(keys::Passphrase& passphrase, keys::Argon2Cost cost) {
    keys::Argon2Parameters parameters{cost};
    fill_random(parameters.salt);
    key_ = passphrase.stretch(parameters);
    append(parameters_, big_endian(cost.passes));
    append(parameters_, big_endian(cost.memory_kib));
    append(parameters_, parameters.salt);
  }

  Wrapping wrap(Encapsulation) const override {
    return wrap_salted(SlotType::kPassphrase, parameters_, key_);
  }

 private:
  Bytes parameters_;
  Secret<keys::kKeySize> key_;
};

class PassphraseIdentity : public Identity {
 public:
  explicit PassphraseIdentity(keys::Passphrase& passphrase) : passphrase_(passphrase) {}

  std::optional<Unwrapped> unwrap(const Header& header, std::span<const Slot> slots) const override {
    const auto slot = std::ranges::find(slots, SlotType::kPassphrase, &Slot::type);
    for (size_t form = 0; slot != slots.end() && form < passphrase_.form_count(); ++form) {
      const auto key = passphrase_.stretch(argon2_parameters_of(*slot), form);
      if (auto unwrapped = unwrap_salted(header, *slot, key)) return unwrapped;
    }
    return std::nullopt;
  }

 private:
  keys::Passphrase& passphrase_;
};

}  // namespace

constexpr SlotKind kPassphraseSlot{
    .type = SlotType::kPassphrase,
    .name = "passphrase",
    .has_valid_size = [](size_t size) { return size == kParametersSize + kSaltedEndSize; },
    .may_repeat = false,
    .opened_by = "passphrase",
};

keys::Argon2Parameters argon2_parameters_of(const Slot& slot) {
  keys::Argon2Parameters parameters;
  parameters.cost = {load_big_endian<uint32_t>(&slot.body[0]), load_big_endian<uint32_t>(&slot.body[4])};
  std::copy_n(&slot.body[8], parameters.salt.size(), parameters.salt.begin());
  return parameters;
}

std::unique_ptr<Recipient> passphrase_recipient(keys::Passphrase& passphrase, keys::Argon2Cost cost) {
  return std::make_unique<PassphraseRecipient>(passphrase, cost);
}

std::unique_ptr<Identity> passphrase_identity(keys::Passphrase& passphrase) {
  return std::make_unique<PassphraseIdentity>(passphrase);
}

}  // namespace gcmcrypt::format
