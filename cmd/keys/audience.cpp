#include "cmd/keys/audience.h"

#include <atomic>

#include "base/text.h"
#include "cmd/console.h"

namespace gcmcrypt::cmd {
namespace {

void set_sender(format::Audience& audience, const Keys& found, const std::string& path) try {
  if (found.size() != 1) {
    throw Error(Failure::kUsage, "it holds " + counted(found.size(), "key") + ", and a file has one sender");
  }
  audience.set_sender(found.front());
} catch (const Error& error) {
  throw error.restated(Failure::kUsage, "--sender " + printable(path) + ": " + error.what());
}

}  // namespace

format::Audience load_audience(KeyLoader& loader, const KeyList& list) {
  format::Audience audience(loader.plugins());
  for (const keys::AnyKey& key : loader.secret_keys(list)) audience.add(key);
  for (const auto& entry : loader.public_keys(list)) audience.add(entry.key);
  if (const auto& path = loader.options().sender) set_sender(audience, loader.secret_keys(*path), *path);
  return audience;
}

format::Audience load_audience(KeyLoader& loader, const WritingOptions& options) {
  const KeyOptions& keys = loader.options();
  const keys::Argon2Cost cost = parse_cost(options.cost);
  if (!keys.given())
    throw loader.command().usage_error("no key given: use -k, -r, -R or a passphrase option");
  format::Audience audience = load_audience(loader, keys.list);
  audience.hide_recipients = options.hide_recipients;
  // If a key file's passphrase got a slot of its own, it would open the data without the key.
  if (keys.passphrase.given() && loader.has_unlocked()) {
    inform("the passphrase unlocked the key file; it will not open the output by itself");
  } else if (keys.passphrase.given()) {
    audience.set_passphrase(loader.passphrase().get(Ask::kTwice), cost);
  }
  check_audience(audience);
  return audience;
}

void check_audience(const format::Audience& audience) {
  static std::atomic_flag has_warned;
  audience.check();
  using enum format::SlotType;
  const bool mixes = audience.count(kXWing) != 0 && audience.count(kX25519) + audience.count(kPlugin) != 0;
  if (mixes && !has_warned.test_and_set()) {
    warn(
        "post-quantum keys are mixed with X25519, SSH or plugin keys, through which a quantum computer might "
        "get in");
  }
}

}  // namespace gcmcrypt::cmd
