#include "format/gcm/unlocked_header.h"

#include "format/gcm/slots/lists.h"

namespace gcmcrypt::format {
namespace {

Keyring::Opened screen_and_open(const Header& header, const Keyring& keyring, const std::string& name) {
  if (keyring.senders) keyring.senders->screen(header, name);
  return keyring.open(header, name);
}

}  // namespace

UnlockedHeader::UnlockedHeader(const FileStart& start, const Keyring& keyring, const std::string& name,
                               Commitment commitment)
    : start_(start),
      keyring_(keyring),
      name_(name),
      opened_(screen_and_open(start.header, keyring, name)),
      key_(opened_.file_key, start.salt, start.header) {
  if (const auto error = damage(); error && commitment == Commitment::kMustVerify) throw Error(*error);
  if (keyring.senders) keyring.senders->enforce(*this, keyring);
}

std::optional<Error> UnlockedHeader::damage() const {
  if (equal_in_constant_time(key_.commitment(), start_.commitment)) return std::nullopt;
  return Error(Failure::kDamaged,
               name_ + ": damaged or tampered with: the header, up to byte " + std::to_string(start_.size()) +
                   ", does not verify",
               Reason::kDamagedRecord);
}

std::vector<FileReader> UnlockedHeader::describe_readers(bool try_keys, bool try_passphrase) const {
  std::optional<ListedKeys> listed = open_lists(header(), opened_.file_key);
  if (!listed) {
    throw Error(Failure::kDamaged,
                name_ + ": its list of recipients does not open, or does not match its slots",
                Reason::kDamagedList);
  }
  std::vector<FileReader> readers;
  for (size_t slot = 0; slot < listed->size(); ++slot) {
    const SlotType type = header().slots()[slot].type;
    if (!holds_file_key(type)) continue;
    FileReader& reader =
        readers.emplace_back(FileReader{type, std::move((*listed)[slot]), slot, slot == opened_.slot});
    reader.is_listed = reader.key.has_value();
    reader.is_hidden =
        !reader.is_listed && is_known(type) && type != SlotType::kShared && type != SlotType::kPassphrase;

    std::optional<Keyring::Opened> opened;
    if (slot == opened_.slot) {
      opened = opened_;
    } else if (!reader.is_listed && (type == SlotType::kPassphrase ? try_passphrase : try_keys)) {
      opened = keyring_.open_slot(header(), slot, name_);
    }
    if (opened && opened->file_key == opened_.file_key) {
      reader.is_own = true;
      if (!reader.key && opened->entry != nullptr) reader.key = opened->entry->public_half;
    } else if (reader.key) {
      reader.is_own = keyring_.find(*reader.key) != nullptr;
    }
  }
  return readers;
}

std::optional<Provenance> UnlockedHeader::sender() const {
  const Prover* prover = opened_.entry != nullptr ? opened_.entry->prover.get() : nullptr;
  if (prover == nullptr || header().find(SlotType::kSender) == nullptr) return std::nullopt;
  return check_proof(header(), opened_.file_key, opened_.slot, *prover, name_);
}

}  // namespace gcmcrypt::format
