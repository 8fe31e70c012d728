// The one exception type, and the exit codes that it carries.
#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <string_view>

namespace gcmcrypt {

enum class Exit : int {
  kOk = 0,
  kSystem = 1,    // I/O, a missing input, a full disk, the network, an output that exists
  kUsage = 2,     // usage, configuration, an unreadable key file, a limit that the user can lift
  kWrongKey = 3,  // no given key opens it, or the peer refused ours
  kDamaged = 4,   // damaged, truncated, tampered with, or not in this format
};

// The message is one line: "file: cause". Text from outside goes through printable() first.
class Error : public std::runtime_error {
 public:
  Error(Exit code, const std::string& message, const std::string& hint = {})
      : std::runtime_error(message), code_(code), hint_(hint) {}

  Exit code() const { return code_; }
  // What the user can do about it; may be empty.
  const char* hint() const { return hint_.what(); }

 private:
  Exit code_;
  std::runtime_error hint_;  // a string whose copy cannot throw
};

// "what: the system's text for the error number", as Exit::kSystem.
Error system_error(const std::string& what, int number = errno);
// "path: action: the system's text for errno". It reads errno before anything can change it.
Error file_error(std::string_view path, std::string_view action);

}  // namespace gcmcrypt
