// Whose files a reader accepts.
#pragma once

#include <chrono>
#include <set>

#include "format/gcm/slots/sender.h"

namespace gcmcrypt::format {

class Keyring;
class UnlockedHeader;

class SenderPolicy {
 public:
  // A key with no X25519 key within is Failure::kUsage.
  void add_sender(const keys::AnyKey& key);
  // Another reader, besides one's own keys and the senders, who may have held the file key.
  void trust_reader(const keys::AnyKey& key);

  // Refuses a file with no sender early, before opening it costs a token's touch or an Argon2.
  void screen(const Header& header, const std::string& name) const;
  // Failure::kSender unless it admits `file`, which `keyring` opened.
  void enforce(const UnlockedHeader& file, const Keyring& keyring) const;

  bool trusts_all_readers = false;
  bool admits_unsigned = false;  // a file that has no sender slot at all
  std::optional<std::chrono::seconds> max_age;

 private:
  void check_time(uint64_t sent, const std::string& name) const;
  void check_readers(const UnlockedHeader& file, const Keyring& keyring) const;
  bool trusts(const keys::AnyKey& reader, const Keyring& keyring) const;

  std::set<keys::PublicKey> senders_;
  std::set<keys::AnyKey> readers_;
};

}  // namespace gcmcrypt::format
