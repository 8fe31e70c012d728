#include "format/gcm/sender.h"

#include <ctime>

#include "base/text.h"
#include "format/gcm/unlocked_header.h"
#include "keys/key_text.h"
#include "keys/kinds/plugin.h"

namespace gcmcrypt::format {
namespace {

// Enough for a clock that is set to the wrong time zone.
constexpr uint64_t kMaxSecondsAhead = 24 * 60 * 60;

std::string in_words(uint64_t seconds) {
  constexpr std::pair<uint64_t, const char*> kUnits[] = {{86400, "day"}, {3600, "hour"}, {60, "minute"}};
  for (const auto& [size, noun] : kUnits) {
    if (seconds >= 3 * size) return counted(seconds / size, noun);
  }
  return counted(seconds, "second");
}

std::string describe(const FileReader& reader) {
  if (reader.is_listed) {
    const std::string text = keys::public_text(*reader.key);
    return text.size() <= 2 * keys::kShortestKeyText ? text : text.substr(0, keys::kShortestKeyText) + "...";
  }
  if (reader.is_hidden) return "a hidden recipient";
  if (is_known(reader.type)) return "a " + std::string(kind_of(reader.type)->opened_by);
  return "a slot of the unknown type " + std::to_string(static_cast<int>(reader.type));
}

std::vector<FileReader> readers_of(const UnlockedHeader& file) try {
  return file.readers();
} catch (const Error& error) {
  throw Error(Failure::kSender, error.what());
}

}  // namespace

void SenderPolicy::add_sender(const keys::AnyKey& key) {
  const auto x25519 = key.x25519_public();
  if (!x25519) {
    throw Error(Failure::kUsage, "a " + std::string(key.kind().name) + " key cannot be a sender",
                "a sender has an X25519, SSH or post-quantum key");
  }
  senders_.insert(*x25519);
}

void SenderPolicy::trust_reader(const keys::AnyKey& key) { readers_.insert(key.public_half()); }

void SenderPolicy::screen(const Header& header, const std::string& name) const {
  if (!admits_unsigned && header.find(SlotType::kSender) == nullptr)
    throw Error(Failure::kSender, name + ": it has no sender", "anyone could have made it");
}

void SenderPolicy::enforce(const UnlockedHeader& file, const Keyring& keyring) const {
  const std::string& name = file.name();
  if (admits_unsigned && file.header().find(SlotType::kSender) == nullptr) return;
  const std::optional<Provenance> sent = file.sender();
  if (!sent) {
    throw Error(Failure::kSender,
                name + ": its sender cannot be checked: a shared key, passphrase or plugin gets no proof",
                "give the X25519, SSH or post-quantum key of one of its readers");
  }
  if (!senders_.contains(sent->sender))
    throw Error(Failure::kSender,
                name + ": its sender is not among those given: " + keys::to_text(sent->sender));
  check_time(sent->time, name);
  if (!trusts_all_readers) check_readers(file, keyring);
}

void SenderPolicy::check_time(uint64_t sent, const std::string& name) const {
  const auto now = static_cast<uint64_t>(std::time(nullptr));
  if (sent > now + kMaxSecondsAhead) {
    throw Error(Failure::kSender,
                name + ": its sender's time is " + in_words(sent - now) + " ahead, in the future",
                "check this clock and the sender's");
  }
  if (max_age && sent < now && now - sent > static_cast<uint64_t>(max_age->count()))
    throw Error(Failure::kSender, name + ": too old: it was sent " + in_words(now - sent) + " ago");
}

// Whoever ever held the file key can put other data under the header.
void SenderPolicy::check_readers(const UnlockedHeader& file, const Keyring& keyring) const {
  for (const FileReader& reader : readers_of(file)) {
    if (reader.is_listed && trusts(*reader.key, keyring)) continue;
    throw Error(Failure::kSender,
                file.name() + ": an untrusted reader could have replaced its data: " + describe(reader),
                Reason::kUntrustedReader);
  }
}

bool SenderPolicy::trusts(const keys::AnyKey& reader, const Keyring& keyring) const {
  // A plugin's name alone could stand for anyone's token.
  if (keys::is_bare_plugin_name(reader)) return false;
  // A post-quantum slot needs its X25519 key too, so only the sender who has that key can open it.
  const auto x25519 = reader.x25519_public();
  return readers_.contains(reader) || (x25519 && senders_.contains(*x25519)) || keyring.owns(reader);
}

}  // namespace gcmcrypt::format
