// How a file's readers are shown to people.
#pragma once

#include "cmd/keys/key_loader.h"

namespace gcmcrypt::cmd {

// The public keys that the user has named, and what their files call them.
class Names {
 public:
  explicit Names(const NamedKeys& named);

  bool contains(const keys::AnyKey& key) const { return names_.contains(key); }
  // Empty if it has none. Not yet safe to print.
  std::string name_of(const keys::AnyKey& key) const;
  // The public key's text and then its name, safe to print.
  std::string in_full(const keys::AnyKey& key) const;
  // The same for a message, where the 2,000 characters of a post-quantum key are cut short.
  std::string in_brief(const keys::AnyKey& key) const;

 private:
  std::string with_name(const std::string& text, const keys::AnyKey& key) const;

  std::map<keys::AnyKey, std::string> names_;
};

}  // namespace gcmcrypt::cmd
