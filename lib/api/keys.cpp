#include "api/keys.h"

#include "format/gcm/stream.h"
#include "keys/key_file.h"

using namespace gcmcrypt;
using namespace gcmcrypt::api;

namespace {

constexpr char kKeyFileName[] = "the key file";

const keys::KeyKind& kind_of(int kind) {
  switch (kind) {
    case GCMCRYPT_KEY_X25519:
      return keys::kX25519Key;
    case GCMCRYPT_KEY_POST_QUANTUM:
      return keys::kXWingKey;
    case GCMCRYPT_KEY_SHARED:
      return keys::kSharedKey;
    default:
      refuse("there is no kind of key " + std::to_string(kind));
  }
}

// Leaves an empty string, for a caller who ignores a failure.
MutableBytes text_buffer(char* text, size_t capacity) {
  const MutableBytes buffer = output_bytes(text, capacity, "text");
  if (!buffer.empty()) buffer[0] = 0;
  return buffer;
}

void give_text(ByteView text, MutableBytes buffer) {
  if (text.size() >= buffer.size())
    refuse("text needs room for " + std::to_string(text.size() + 1) + " bytes");
  *std::ranges::copy(text, buffer.begin()).out = 0;
}

ByteView key_file_bytes(const void* text, size_t size) {
  const ByteView bytes = input_bytes(text, size, "text");
  if (size > keys::kMaxKeyFileSize) refuse(std::string(kKeyFileName) + ": too large to hold keys");
  return bytes;
}

std::shared_ptr<keys::Passphrase> passphrase_of(const char* text, size_t size) {
  return std::make_shared<keys::Passphrase>(input_bytes(text, size, "passphrase"), "passphrase");
}

void add_key_file(gcmcrypt_keys& set, ByteView content) {
  const keys::KeyFile file{kKeyFileName, {}, {content.begin(), content.end()}};
  const keys::KeyFileForm form = keys::classify(content).form;
  if (form == keys::KeyFileForm::kLocked)
    refuse(file.name + ": it is locked; use gcmcrypt_keys_add_locked()");
  if (form == keys::KeyFileForm::kLockedSsh)
    refuse(file.name + ": the library cannot unlock an SSH key that has a passphrase");

  keys::ParsedKeys parsed = keys::parse_keys(file, keys::Wanted::kAny);
  std::string passed_over;
  for (const std::string& line : parsed.passed_over) passed_over += line + "\n";
  std::vector<keys::AnyKey> found;
  for (auto& entry : parsed.entries) {
    if (entry.key.is(keys::kPluginKey))
      refuse(file.name + ": it has an age plugin's key, and the library runs no plugin");
    found.push_back(std::move(entry.key));
  }
  set.keys.insert(set.keys.end(), std::make_move_iterator(found.begin()),
                  std::make_move_iterator(found.end()));
  set.passed_over = std::move(passed_over);
}

}  // namespace

gcmcrypt_status gcmcrypt_keygen(int kind, char* text, size_t capacity, gcmcrypt_error* error) {
  return guarded(error, [&] {
    const MutableBytes buffer = text_buffer(text, capacity);
    SecretBytes line = keys::to_text(keys::AnyKey::generate(kind_of(kind)));
    line.push_back('\n');
    give_text(line, buffer);
  });
}

gcmcrypt_keys* gcmcrypt_keys_new() { return new (std::nothrow) gcmcrypt_keys; }

gcmcrypt_status gcmcrypt_keys_add(gcmcrypt_keys* keys, const void* text, size_t size, gcmcrypt_error* error) {
  return guarded(error, [&] { add_key_file(required(keys, "keys"), key_file_bytes(text, size)); });
}

gcmcrypt_status gcmcrypt_keys_add_locked(gcmcrypt_keys* keys, const void* text, size_t size,
                                         const char* passphrase, size_t passphrase_size,
                                         gcmcrypt_error* error) {
  return guarded(error, [&] {
    const CacheWiper wiper;
    gcmcrypt_keys& set = required(keys, "keys");
    const ByteView locked = key_file_bytes(text, size);
    if (keys::classify(locked).form != keys::KeyFileForm::kLocked) return add_key_file(set, locked);
    io::MemorySink unlocked;
    format::Decryptor decryptor(
        unlocked, keyring_of({{}, passphrase_of(passphrase, passphrase_size)}, nullptr), kKeyFileName);
    decryptor.update(locked);
    decryptor.finish();
    add_key_file(set, unlocked.content);
  });
}

const char* gcmcrypt_keys_passed_over(const gcmcrypt_keys* keys) {
  return keys == nullptr ? "" : keys->passed_over.c_str();
}

gcmcrypt_status gcmcrypt_keys_add_passphrase(gcmcrypt_keys* keys, const char* passphrase, size_t size,
                                             gcmcrypt_error* error) {
  return guarded(error, [&] {
    if (required(keys, "keys").passphrase) refuse("the set already has a passphrase");
    keys->passphrase = passphrase_of(passphrase, size);
  });
}

gcmcrypt_status gcmcrypt_keys_public(const gcmcrypt_keys* keys, char* text, size_t capacity,
                                     gcmcrypt_error* error) {
  return guarded(error, [&] {
    const MutableBytes buffer = text_buffer(text, capacity);
    std::string lines;
    for (const keys::AnyKey& key : required(keys, "keys").keys) {
      if (key.secrecy() != keys::Secrecy::kShared) lines += keys::public_text(key) + "\n";
    }
    if (lines.empty()) refuse("the set has no key with a public half");
    give_text(as_bytes(lines), buffer);
  });
}

void gcmcrypt_keys_free(gcmcrypt_keys* keys) { delete keys; }
