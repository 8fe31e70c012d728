// A shared key, which both encrypts and decrypts.
#include "keys/any_key.h"

namespace gcmcrypt::keys {
namespace {

constexpr Spelling kSpellings[] = {{"GCM-SHARED-KEY-", Secrecy::kShared}};

}  // namespace

constexpr KeyKind kSharedKey{"shared", kSpellings};

}  // namespace gcmcrypt::keys
