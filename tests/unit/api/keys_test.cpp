// Sets of keys, options and senders.
#include "fixture.h"

namespace gcmcrypt::test {
namespace {

std::string public_of(std::string_view secret) {
  char text[GCMCRYPT_KEY_TEXT_SIZE];
  must(gcmcrypt_keys_public(keys_of(secret).get(), text, sizeof text, nullptr));
  return text;
}

TEST_F(Api, NewKeysDifferAndTheirPublicHalvesOnlyEncrypt) {
  EXPECT_NE(new_key(GCMCRYPT_KEY_SHARED), new_key(GCMCRYPT_KEY_SHARED));
  for (const auto& [kind, prefix] :
       {std::pair{GCMCRYPT_KEY_X25519, "gcm1"}, {GCMCRYPT_KEY_POST_QUANTUM, "gcm1pq1"}}) {
    const std::string secret = new_key(kind), recipient = public_of(secret + new_key(GCMCRYPT_KEY_SHARED));
    EXPECT_NE(secret, new_key(kind));
    EXPECT_TRUE(recipient.starts_with(prefix));
    file = encrypted(keys_of(recipient).get(), data);
    EXPECT_TRUE(refused(decrypt(file, keys_of(recipient).get()), "no secret key"));
    EXPECT_EQ(decrypt(file, keys_of(recipient + secret).get()), GCMCRYPT_OK);
    EXPECT_EQ(out, data);
  }
}

TEST_F(Api, AShortBufferGetsAnEmptyStringAndTheSizeToUse) {
  std::string text(key_text.size() + 1, 'x');
  EXPECT_TRUE(refused(gcmcrypt_keygen(GCMCRYPT_KEY_X25519, text.data(), text.size() - 1, &error),
                      "room for " + std::to_string(text.size())));
  EXPECT_EQ(text, '\0' + std::string(key_text.size(), 'x'));
  EXPECT_EQ(gcmcrypt_keygen(GCMCRYPT_KEY_X25519, text.data(), text.size(), &error), GCMCRYPT_OK);
  EXPECT_TRUE(refused(gcmcrypt_keys_public(keys.get(), text.data(), 10, &error), "room for"));
  EXPECT_TRUE(refused(gcmcrypt_keys_public(keys.get(), nullptr, 0, &error), "room for"));
  EXPECT_TRUE(refused(gcmcrypt_keygen(0, text.data(), text.size(), &error), "no kind of key 0"));
}

TEST_F(Api, KeysAndOptionsRefuseNullPointers) {
  char text[GCMCRYPT_KEY_TEXT_SIZE];
  EXPECT_TRUE(refused(gcmcrypt_keygen(GCMCRYPT_KEY_SHARED, nullptr, 99, &error), "text is NULL"));
  EXPECT_TRUE(refused(gcmcrypt_keys_add(nullptr, "x", 1, &error), "keys is NULL"));
  EXPECT_TRUE(refused(gcmcrypt_keys_add(keys.get(), nullptr, 1, &error), "text is NULL"));
  EXPECT_TRUE(refused(gcmcrypt_keys_add_locked(nullptr, "x", 1, "x", 1, &error), "keys is NULL"));
  EXPECT_TRUE(refused(gcmcrypt_keys_add_locked(keys.get(), file.data(), 999, nullptr, 1, &error),
                      "passphrase is NULL"));
  EXPECT_TRUE(refused(gcmcrypt_keys_add_passphrase(nullptr, "x", 1, &error), "keys is NULL"));
  EXPECT_TRUE(refused(gcmcrypt_keys_add_passphrase(keys.get(), nullptr, 1, &error), "passphrase is NULL"));
  EXPECT_TRUE(refused(gcmcrypt_keys_public(nullptr, text, sizeof text, &error), "keys is NULL"));
  EXPECT_TRUE(refused(gcmcrypt_options_set_flags(nullptr, 0, &error), "options is NULL"));
  EXPECT_TRUE(refused(gcmcrypt_options_set_argon2_cost(nullptr, 1, 8, &error), "options is NULL"));
  EXPECT_TRUE(refused(gcmcrypt_options_set_sender(nullptr, keys.get(), &error), "options is NULL"));
  EXPECT_TRUE(refused(gcmcrypt_options_set_sender(options.get(), nullptr, &error), "sender is NULL"));
  EXPECT_TRUE(refused(gcmcrypt_options_set_from(nullptr, keys.get(), nullptr, 0, &error), "options is NULL"));
  EXPECT_TRUE(
      refused(gcmcrypt_options_set_from(options.get(), nullptr, nullptr, 0, &error), "senders is NULL"));
  gcmcrypt_keys_free(nullptr);
  gcmcrypt_options_free(nullptr);
}

TEST_F(Api, ABadKeyFileAddsNothingAndIsNotRepeated) {
  keys.reset(gcmcrypt_keys_new());
  std::string typo = key_text;
  typo[30] = typo[30] == 'Q' ? 'P' : 'Q';
  for (const std::string& text : {key_text + typo, key_text + "AGE-PLUGIN-BATCHPASS-1JCS0Q9\n", std::string(),
                                  std::string("# nothing\n"), std::string(5 * kMiB, '\n')}) {
    const auto status = gcmcrypt_keys_add(keys.get(), text.data(), text.size(), &error);
    EXPECT_EQ(std::strstr(error.message, typo.substr(32, 20).c_str()), nullptr);
    EXPECT_TRUE(refused(status, "the key file"));
  }
  EXPECT_TRUE(refused(begin(gcmcrypt_encrypt_begin, append_to, &out), "no key"));
  EXPECT_TRUE(refused(begin(gcmcrypt_decrypt_begin, append_to, &out), "no secret key"));
}

TEST_F(Api, ASetTakesOneValidPassphrase) {
  for (const std::string_view text :
       {std::string_view(), std::string_view("a\0b", 3), std::string_view("\xff")}) {
    EXPECT_TRUE(
        refused(gcmcrypt_keys_add_passphrase(keys.get(), text.data(), text.size(), &error), "passphrase"));
  }
  EXPECT_EQ(gcmcrypt_keys_add_passphrase(keys.get(), "one", 3, &error), GCMCRYPT_OK);
  EXPECT_TRUE(refused(gcmcrypt_keys_add_passphrase(keys.get(), "two", 3, &error), "already has"));
}

TEST_F(Api, ALockedKeyFileOpensWithItsPassphraseWhichDoesNotJoinTheSet) {
  const Owned<gcmcrypt_keys> lock(gcmcrypt_keys_new());
  must(gcmcrypt_keys_add_passphrase(lock.get(), "right", 5, &error));
  must(gcmcrypt_options_set_argon2_cost(options.get(), 1, 8, &error));
  must(gcmcrypt_options_set_flags(options.get(), GCMCRYPT_ARMOR, &error));
  const Bytes locked = encrypted(lock.get(), as_bytes(key_text), options.get());
  keys.reset(gcmcrypt_keys_new());
  EXPECT_TRUE(refused(gcmcrypt_keys_add(keys.get(), locked.data(), locked.size(), &error),
                      "gcmcrypt_keys_add_locked"));
  EXPECT_TRUE(fails(gcmcrypt_keys_add_locked(keys.get(), locked.data(), locked.size(), "wrong", 5, &error),
                    GCMCRYPT_E_WRONG_KEY, "the key file: "));
  must(gcmcrypt_keys_add_locked(keys.get(), locked.data(), locked.size(), "right", 5, &error));
  EXPECT_EQ(decrypt(file), GCMCRYPT_OK);
  EXPECT_EQ(decrypt(encrypted(keys.get(), data), lock.get()), GCMCRYPT_E_WRONG_KEY);
}

TEST_F(Api, OptionsRefuseWhatCannotWork) {
  const auto shared = keys_of(new_key(GCMCRYPT_KEY_SHARED));
  const Owned<gcmcrypt_keys> none(gcmcrypt_keys_new());
  EXPECT_TRUE(refused(gcmcrypt_options_set_flags(options.get(), 17, &error), "flags 16"));
  EXPECT_TRUE(refused(gcmcrypt_options_set_argon2_cost(options.get(), 0, 8, &error), "Argon2"));
  EXPECT_TRUE(refused(gcmcrypt_options_set_argon2_cost(options.get(), 1, 7, &error), "Argon2"));
  for (const std::string& text : {key_text + new_key(), public_of(key_text), new_key(GCMCRYPT_KEY_SHARED)}) {
    EXPECT_TRUE(
        refused(gcmcrypt_options_set_sender(options.get(), keys_of(text).get(), &error), "one secret"));
  }
  EXPECT_TRUE(refused(gcmcrypt_options_set_from(options.get(), none.get(), nullptr, 0, &error), "no key"));
  EXPECT_TRUE(refused(gcmcrypt_options_set_from(options.get(), shared.get(), nullptr, 0, &error), "key"));
  must(gcmcrypt_options_set_flags(options.get(), GCMCRYPT_TRUST_READERS, &error));
  EXPECT_TRUE(refused(decrypt(file), "needs gcmcrypt_options_set_from"));
  must(gcmcrypt_options_set_sender(options.get(), keys.get(), &error));
  EXPECT_TRUE(
      refused(convert(gcmcrypt_encrypt_begin, shared.get(), options.get(), data, out, &error), "sender"));
  EXPECT_TRUE(out.empty());
}

TEST_F(Api, OnlyATrustedSendersFileToTrustedReadersIsAccepted) {
  const std::string sender = new_key(GCMCRYPT_KEY_POST_QUANTUM), colleague = public_of(new_key());
  const auto sent = [&](const std::string& by, const std::string& to) {
    must(gcmcrypt_options_set_sender(options.get(), keys_of(by).get(), &error));
    return encrypted(keys_of(to).get(), data, options.get());
  };
  Bytes good = sent(sender, key_text), forged = sent(new_key(), key_text),
        widely = sent(sender, key_text + colleague);
  const auto senders = keys_of(public_of(sender));
  must(gcmcrypt_options_set_from(options.get(), senders.get(), nullptr, UINT64_MAX, &error));
  EXPECT_EQ(decrypt(good), GCMCRYPT_OK);
  EXPECT_EQ(open(good), GCMCRYPT_OK);
  for (Bytes* const bad : {&file, &forged, &widely}) {
    EXPECT_TRUE(fails(decrypt(*bad), GCMCRYPT_E_SENDER, "the encrypted file: "));
    EXPECT_TRUE(out.empty());
    EXPECT_EQ(open(*bad), GCMCRYPT_E_SENDER);
  }
  must(gcmcrypt_options_set_flags(options.get(), GCMCRYPT_TRUST_READERS, &error));
  EXPECT_EQ(decrypt(widely), GCMCRYPT_OK);
  must(gcmcrypt_options_set_flags(options.get(), 0, &error));
  must(gcmcrypt_options_set_from(options.get(), senders.get(), keys_of(colleague).get(), 3600, &error));
  EXPECT_EQ(decrypt(widely), GCMCRYPT_OK);
}

TEST_F(Api, StreamsAndReadersOutliveTheirKeysAndOptions) {
  keys.reset(gcmcrypt_keys_new());
  must(gcmcrypt_keys_add_passphrase(keys.get(), "phrase", 6, &error));
  must(gcmcrypt_options_set_argon2_cost(options.get(), 1, 8, &error));
  file = encrypted(keys.get(), data, options.get());
  must(begin(gcmcrypt_decrypt_begin, append_to, &out));
  must(open(file));
  keys.reset();
  options.reset();
  must(update(file));
  must(finish());
  EXPECT_EQ(out, data);
  size_t got = 0;
  must(gcmcrypt_reader_read(reader.get(), 7, out.data(), out.size(), &got, &error));
  EXPECT_EQ(as_text(out).substr(0, got), as_text(data).substr(7));
}

}  // namespace
}  // namespace gcmcrypt::test
