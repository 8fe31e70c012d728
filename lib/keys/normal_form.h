// Unicode's NFC for passphrases, the same under every version of utf8proc. `text` is valid UTF-8.
#pragma once

#include "base/secret.h"

namespace gcmcrypt::keys {

SecretBytes nfc(ByteView text);
// Before 2.11.2, utf8proc dropped U+11A7 after a Hangul syllable that has no final consonant.
SecretBytes nfc_of_old_utf8proc(ByteView text);

}  // namespace gcmcrypt::keys
