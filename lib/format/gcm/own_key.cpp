#include "format/gcm/own_key.h"

#include "format/gcm/reader.h"
#include "keys/key_file.h"

namespace gcmcrypt::format {
namespace {

// Some hundreds of keys, or thirty post-quantum ones, in armor.
constexpr size_t kLargestLockedKey = 64 * kKiB;
// What is examined of a file that is too large for a key file, or has no size.
constexpr size_t kStartSize = kLargestLockedKey + 1;

bool has_only_a_passphrase(ByteView content) try {
  io::MemorySource source(content, "");
  const Reader reader(source);
  return std::ranges::all_of(reader.header().slots(), [](const Slot& slot) {
    return slot.type == SlotType::kPassphrase || slot.type == SlotType::kFiller;
  });
} catch (const Error&) {
  return false;
}

}  // namespace

KeyHeld key_held_in(io::Source& input, const Audience& audience) {
  const uint64_t size = input.size().value_or(UINT64_MAX);
  const ByteView content = input.peek(size <= keys::kMaxKeyFileSize ? size : kStartSize);

  KeyHeld held = KeyHeld::kNone;
  for (const keys::AnyKey& key : keys::find_secrets(content)) {
    if (key.is(keys::kPluginKey)) {
      held = KeyHeld::kPluginIdentity;
    } else if (audience.contains(key)) {
      return KeyHeld::kRecipientsKey;
    }
  }
  if (held == KeyHeld::kNone && content.size() <= kLargestLockedKey &&
      keys::classify(content).form == keys::KeyFileForm::kLocked && has_only_a_passphrase(content)) {
    return KeyHeld::kLockedKey;
  }
  return held;
}

}  // namespace gcmcrypt::format
