#include "cmd/readers/names.h"

#include "base/text.h"

namespace gcmcrypt::cmd {
namespace {

constexpr size_t kLongestInMessages = 160;
constexpr size_t kShownAtEachEnd = 30;

}  // namespace

Names::Names(const NamedKeys& named) {
  for (const auto& [key, name] : named) {
    if (std::string& known = names_[key]; known.empty()) known = name;
  }
}

std::string Names::name_of(const keys::AnyKey& key) const {
  const auto found = names_.find(key);
  return found == names_.end() ? "" : found->second;
}

std::string Names::with_name(const std::string& text, const keys::AnyKey& key) const {
  const std::string name = name_of(key);
  return name.empty() ? text : text + " " + printable(name);
}

std::string Names::in_full(const keys::AnyKey& key) const { return with_name(keys::public_text(key), key); }

std::string Names::in_brief(const keys::AnyKey& key) const {
  std::string text = keys::public_text(key);
  if (text.size() > kLongestInMessages)
    text.replace(kShownAtEachEnd, text.size() - 2 * kShownAtEachEnd, "...");
  return with_name(text, key);
}

}  // namespace gcmcrypt::cmd
