// A set of keys, and the options that say how to use it.
#pragma once

#include "api/boundary.h"
#include "format/gcm/audience.h"
#include "format/gcm/keyring.h"

struct gcmcrypt_keys {
  std::vector<gcmcrypt::keys::AnyKey> keys;
  // Shared with streams and readers, so that the files of one run of a writer cost one Argon2.
  std::shared_ptr<gcmcrypt::keys::Passphrase> passphrase;
  std::string passed_over{};  // in the last file that was added
};

struct gcmcrypt_options {
  unsigned flags = 0;
  gcmcrypt::keys::Argon2Cost cost;
  std::optional<gcmcrypt::keys::AnyKey> sender;
  std::optional<gcmcrypt::format::SenderPolicy> from;
};

namespace gcmcrypt::api {

// What messages call the file.
inline constexpr char kFileName[] = "the encrypted file";

bool has_flag(const gcmcrypt_options* options, unsigned flag);

// Each is a run of its own. `options` may be null.
format::Audience audience_of(const gcmcrypt_keys& set, const gcmcrypt_options* options);
format::Keyring keyring_of(const gcmcrypt_keys& set, const gcmcrypt_options* options);

}  // namespace gcmcrypt::api
