#include "cmd/process/environment.h"

#include <unistd.h>

#include <cstdlib>
#include <set>

namespace gcmcrypt::cmd {
namespace {

std::set<std::string, std::less<>> key_variables;
std::set<std::string, std::less<>> passphrase_variables;

}  // namespace

std::string variable_or(const char* name, const char* fallback) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != 0 ? value : fallback;
}

void withhold_key_variable(const std::string& name) { key_variables.insert(name); }
void withhold_passphrase_variable(const std::string& name) { passphrase_variables.insert(name); }

std::vector<char*> child_environment(ChildRole role) {
  std::vector<char*> kept;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('='));
    if (key_variables.contains(name)) continue;
    if (role != ChildRole::kCommand && passphrase_variables.contains(name)) continue;
    kept.push_back(*entry);
  }
  kept.push_back(nullptr);
  return kept;
}

}  // namespace gcmcrypt::cmd
