#include <limits>

#include "api/keys.h"

using namespace gcmcrypt;
using namespace gcmcrypt::api;

bool api::has_flag(const gcmcrypt_options* options, unsigned flag) {
  return options != nullptr && (options->flags & flag) != 0;
}

format::Audience api::audience_of(const gcmcrypt_keys& set, const gcmcrypt_options* options) {
  if (set.keys.empty() && !set.passphrase) refuse("the set has no key or passphrase");
  format::Audience audience;
  audience.hide_recipients = has_flag(options, GCMCRYPT_HIDE_RECIPIENTS);
  for (const keys::AnyKey& key : set.keys) audience.add(key);
  if (options != nullptr && options->sender) audience.set_sender(*options->sender);
  if (set.passphrase)
    audience.set_passphrase(*set.passphrase, options != nullptr ? options->cost : keys::Argon2Cost());
  return audience;
}

format::Keyring api::keyring_of(const gcmcrypt_keys& set, const gcmcrypt_options* options) {
  format::Keyring keyring;
  for (const keys::AnyKey& key : set.keys) keyring.add(key);
  if (set.passphrase) {
    keyring.passphrase = [passphrase = set.passphrase]() -> keys::Passphrase& { return *passphrase; };
  } else if (!keyring.has_keys()) {
    refuse("the set has no secret key or passphrase");
  }
  keyring.allow_costly_kdf = has_flag(options, GCMCRYPT_ALLOW_COSTLY_KDF);
  if (options != nullptr) keyring.senders = options->from;
  if (has_flag(options, GCMCRYPT_TRUST_READERS)) {
    // Otherwise a caller could believe that senders are being checked.
    if (!keyring.senders) refuse("GCMCRYPT_TRUST_READERS needs gcmcrypt_options_set_from()");
    keyring.senders->trusts_all_readers = true;
  }
  return keyring;
}

gcmcrypt_options* gcmcrypt_options_new() { return new (std::nothrow) gcmcrypt_options; }

gcmcrypt_status gcmcrypt_options_set_flags(gcmcrypt_options* options, unsigned flags, gcmcrypt_error* error) {
  return guarded(error, [&] {
    constexpr unsigned kKnown =
        GCMCRYPT_ARMOR | GCMCRYPT_HIDE_RECIPIENTS | GCMCRYPT_ALLOW_COSTLY_KDF | GCMCRYPT_TRUST_READERS;
    if ((flags & ~kKnown) != 0)
      refuse("this version does not know the flags " + std::to_string(flags & ~kKnown));
    required(options, "options").flags = flags;
  });
}

gcmcrypt_status gcmcrypt_options_set_argon2_cost(gcmcrypt_options* options, uint32_t passes,
                                                 uint32_t memory_kib, gcmcrypt_error* error) {
  return guarded(error, [&] {
    const keys::Argon2Cost cost{passes, memory_kib};
    if (!cost.is_valid()) refuse("Argon2 needs at least 1 pass and 8 KiB");
    required(options, "options").cost = cost;
  });
}

gcmcrypt_status gcmcrypt_options_set_sender(gcmcrypt_options* options, const gcmcrypt_keys* sender,
                                            gcmcrypt_error* error) {
  return guarded(error, [&] {
    const gcmcrypt_keys& set = required(sender, "sender");
    if (set.passphrase || set.keys.size() != 1 || !set.keys[0].x25519_secret()) {
      refuse("a sender is one secret X25519, SSH or post-quantum key");
    }
    required(options, "options").sender = keys::AnyKey(set.keys[0]);
  });
}

gcmcrypt_status gcmcrypt_options_set_from(gcmcrypt_options* options, const gcmcrypt_keys* senders,
                                          const gcmcrypt_keys* readers, uint64_t max_age_seconds,
                                          gcmcrypt_error* error) {
  return guarded(error, [&] {
    if (required(senders, "senders").keys.empty()) refuse("senders has no key");
    if (senders->passphrase || (readers != nullptr && readers->passphrase)) {
      refuse("a passphrase cannot be a sender or a trusted reader");
    }
    format::SenderPolicy policy;
    for (const keys::AnyKey& key : senders->keys) policy.add_sender(key);
    if (readers != nullptr) {
      for (const keys::AnyKey& key : readers->keys) policy.trust_reader(key);
    }
    if (max_age_seconds != 0) {
      policy.max_age =
          std::chrono::seconds(std::min<uint64_t>(max_age_seconds, std::numeric_limits<int64_t>::max()));
    }
    required(options, "options").from = std::move(policy);
  });
}

void gcmcrypt_options_free(gcmcrypt_options* options) { delete options; }
