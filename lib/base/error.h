// The one exception type. It says what failed; the programs choose the exit code and name their own flags.
#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <string_view>

namespace gcmcrypt {

enum class Failure {
  kSystem,    // I/O, a missing input, a full disk, the network, an output that exists
  kUsage,     // a bad argument, configuration or key file, or a limit that the caller can lift
  kWrongKey,  // no given key opens it, or the peer refused ours
  kDamaged,   // damaged, truncated, tampered with, or not in this format
  kSender,    // not shown to come from a trusted sender
};

// A failure whose remedy is a command or a flag. app/exit.cpp has the words for each.
enum class Reason {
  kOther,
  // Keys
  kNotAKey,
  kNoKey,
  kUnsupportedKey,
  kWeakKey,
  kForeignKey,
  kLockedKeyFile,
  kPublicForSecret,
  kSecretForPublic,
  kKeyForFileName,
  kBinaryPassphrase,
  kRefusedIdentity,  // by a plugin, whatever the file
  // Our files
  kTooManySlots,
  kPassphraseNotTried,
  kCostlyKdf,
  kDamagedList,
  kDamagedRecord,
  kUntrustedReader,
  kReencodedFile,
  kTextModeTransfer,
  // Another format than the one asked for
  kAgeFile,
  kOpensslFile,
  kGcmcryptFile,
  // `openssl enc` files
  kNoSaltHeader,
  kSaltHeaderWithRawKey,
  kUnexpectedSaltHeader,
  kSaltOf8Fits,
  kSaltOf16Fits,
  kWrongRawKey,
  kWrongDerivation,
};

// The message is one line: "file: cause". Text from outside goes through printable() first.
class Error : public std::runtime_error {
 public:
  // Below the programs, `hint` must hold for every caller, so it names no command or flag.
  Error(Failure failure, const std::string& message, const std::string& hint = {}, int system_errno = 0)
      : std::runtime_error(message), failure_(failure), system_errno_(system_errno), hint_(hint) {}
  Error(Failure failure, const std::string& message, Reason reason, const std::string& hint = {})
      : Error(failure, message, hint) {
    reason_ = reason;
  }

  Failure failure() const { return failure_; }
  Reason reason() const { return reason_; }
  // 0 unless a system call failed.
  int system_errno() const { return system_errno_; }
  // What the user can do about it; may be empty.
  const char* hint() const { return hint_.what(); }

  // The same cause and remedy, as another failure or in other words.
  Error restated(Failure failure, const std::string& message) const;

 private:
  Failure failure_;
  Reason reason_ = Reason::kOther;
  int system_errno_;
  std::runtime_error hint_;  // a string whose copy cannot throw
};

// "what: the system's text for the error number", as Failure::kSystem.
Error system_error(const std::string& what, int number = errno);
// "path: action: the system's text for errno". It reads errno before anything can change it.
Error file_error(std::string_view path, std::string_view action);

// The exception being handled, whatever its type.
Error current_error();

}  // namespace gcmcrypt
