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

std::optional<Unwrapped> unwrap_with_passphrase(const Header& header, const Slot& slot,
                                                keys::Passphrase& passphrase) {
  for (size_t form = 0; form < passphrase.form_count(); ++form) {
    const auto key = passphrase.stretch(argon2_parameters_of(slot), form);
    if (auto unwrapped = unwrap_salted(header, slot, key)) return unwrapped;
  }
  return std::nullopt;
}

}  // namespace gcmcrypt::format
