// What a run asks of a plugin, and how often.
#include <gtest/gtest.h>

#include "format/gcm/audience.h"
#include "format/gcm/keyring.h"
#include "keys/bech32.h"
#include "keys/key_text.h"

namespace gcmcrypt::format {
namespace {

// Its stanzas are the secret itself.
struct Token : Plugins {
  Bytes wrap(const keys::AnyKey&, const PluginSecret& secret) override {
    secrets.emplace(secret.begin(), secret.end());
    return {secret.begin(), secret.end()};
  }
  Found unwrap(const keys::AnyKey&, const std::vector<ByteView>& stanzas) override {
    ++touches;
    if (is_missing) throw Error(Failure::kSystem, "no token");
    return PluginSecret(stanzas.back().first<16>());
  }

  std::set<Bytes> secrets;
  unsigned touches = 0;
  bool is_missing = false;
};

keys::AnyKey plugin_key(std::string_view prefix, std::string_view data) {
  return keys::parse_key(as_text(keys::bech32_encode(prefix, as_bytes(data))), "");
}

class PluginSlots : public testing::Test {
 protected:
  PluginSlots() {
    audience.add(plugin_key("age1token", "first"));
    audience.add(plugin_key("AGE-PLUGIN-TOKEN-", "second"));
    keyring.add(plugin_key("AGE-PLUGIN-TOKEN-", "second"));
  }

  std::shared_ptr<Token> token = std::make_shared<Token>();
  Audience audience{token};
  Keyring keyring{token};
};

TEST_F(PluginSlots, ARunCostsOneSecretForEachKeyAndOneTouch) {
  for (int file = 0; file < 3; ++file) EXPECT_EQ(keyring.open(Audience(audience).seal({}), "file").slot, 1U);
  EXPECT_EQ(token->secrets.size(), 2U);
  EXPECT_EQ(token->touches, 1U);
  EXPECT_EQ(keys::public_text(audience.keys().back()), "age1token");
}

TEST_F(PluginSlots, AFailureIsRememberedAndDoesNotStopThePassphrase) {
  token->is_missing = true;
  keys::Passphrase passphrase(as_bytes("words"), "");
  audience.set_passphrase(passphrase, {1, 8});
  EXPECT_THROW(keyring.open(audience.seal({}), "file"), Error);
  keyring.passphrase = [&]() -> keys::Passphrase& { return passphrase; };
  EXPECT_EQ(keyring.open(audience.seal({}), "file").entry, nullptr);
  EXPECT_EQ(token->touches, 1U);
}

}  // namespace
}  // namespace gcmcrypt::format
