// Our environment variables, and which of them the programs that we start may see.
#pragma once

#include <string>
#include <vector>

namespace gcmcrypt::cmd {

enum class ChildRole {
  kCommand,   // the user's own, after --exec: it may be another gcmcrypt that needs the same passphrase
  kConsumer,  // after --to-command or --exec-env
  kHelper,    // an editor, a plugin or ssh-keygen
};

// The value of one of our variables, or `fallback` if it is unset or empty.
std::string variable_or(const char* name, const char* fallback = "");

// Call these before any thread starts. No child inherits a key, and only ChildRole::kCommand a passphrase.
void withhold_key_variable(const std::string& name);
void withhold_passphrase_variable(const std::string& name);

// For posix_spawn: our environment without what is withheld, and then a null pointer.
std::vector<char*> child_environment(ChildRole role);

}  // namespace gcmcrypt::cmd
