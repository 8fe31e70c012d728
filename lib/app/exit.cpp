#include "app/exit.h"

namespace gcmcrypt {

Exit exit_code(const Error& error) {
  switch (error.failure()) {
    case Failure::kSystem:
      break;
    case Failure::kUsage:
      return Exit::kUsage;
    case Failure::kWrongKey:
      return Exit::kWrongKey;
    case Failure::kDamaged:
      return Exit::kDamaged;
    case Failure::kSender:
      return Exit::kSender;
  }
  return Exit::kSystem;
}

std::string hint_for(const Error& error) {
  std::string hint = error.hint();
  switch (error.reason()) {
    case Reason::kOther:
    case Reason::kRefusedIdentity:
      break;
    case Reason::kNotAKey:
      return "keys start with gcm1, GCM-SECRET-KEY-1 or GCM-SHARED-KEY-1; `gcmcrypt keygen` makes one";
    case Reason::kNoKey:
      return "`gcmcrypt keygen` makes one";
    case Reason::kUnsupportedKey:
      return "make a key with `gcmcrypt keygen`";
    case Reason::kWeakKey:
      return "ask its owner for one made by `gcmcrypt keygen`";
    case Reason::kForeignKey:
      return "if this is a shared secret, convert it with `gcmcrypt keygen --shared --import FILE`";
    case Reason::kLockedKeyFile:
      return "`gcmcrypt decrypt` writes a plain copy";
    case Reason::kPublicForSecret:
      return "give the file that `gcmcrypt keygen` wrote; to encrypt to public keys, use -R";
    case Reason::kSecretForPublic:
      return "`gcmcrypt pubkey FILE` prints its public half";
    case Reason::kKeyForFileName:
      return "a public key goes after -r; a secret key belongs in a file";
    case Reason::kBinaryPassphrase:
      return "for a binary key, use `gcmcrypt keygen --shared --import FILE`";
    case Reason::kTooManySlots:
      return "the list of recipients takes one, and one more for each post-quantum or plugin key, unless "
             "--hide-recipients is given";
    case Reason::kPassphraseNotTried:
      return hint + "; -p asks for the passphrase";
    case Reason::kCostlyKdf:
      return "if you trust the file, use --allow-costly-kdf";
    case Reason::kDamagedList:
      return "the list is only the writer's claim: `gcmcrypt decrypt` does not need it";
    case Reason::kDamagedRecord:
      return "get another copy; `gcmcrypt decrypt --salvage` recovers what is intact";
    case Reason::kUntrustedReader:
      return "name the readers whom you trust with -r or -R, or trust them all with --trust-readers";
    case Reason::kReencodedFile:
      return "it cannot be repaired: write it again with -o, or use --armor";
    case Reason::kTextModeTransfer:
      return "copy the original again in binary mode, or send it with --armor";
    case Reason::kAgeFile:
      return "open it with `age --decrypt`, or convert it: gcmcrypt encrypt KEYS -o FILE.gcm --exec -- age "
             "-d -i KEY FILE.age";
    case Reason::kOpensslFile:
      return "open it with `gcmcrypt cbc decrypt`";
    case Reason::kGcmcryptFile:
      return "open it with `gcmcrypt decrypt`";
    case Reason::kNoSaltHeader:
      return "if it was made with -K, give --raw-key-file and --iv; if with -nosalt, --salt-length 0; if "
             "with OpenSSL 3's -S, --salt";
    case Reason::kSaltHeaderWithRawKey:
      return "give a passphrase in place of --raw-key-file and --iv";
    case Reason::kUnexpectedSaltHeader:
      return "leave out --salt-length 0 or --salt";
    case Reason::kSaltOf8Fits:
      return "try --salt-length 8; otherwise " + hint;
    case Reason::kSaltOf16Fits:
      return "try --salt-length 16; otherwise " + hint;
    case Reason::kWrongRawKey:
      return "check --raw-key-file, --iv and --bits";
    case Reason::kWrongDerivation:
      return "check --bits, --md and --iter; without -pbkdf2 or -iter, openssl used --kdf legacy, and before "
             "1.1.0 also --md md5";
  }
  return hint;
}

}  // namespace gcmcrypt
