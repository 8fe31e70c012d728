// Typed access to TOML, with errors that name the file and line. Only the parser includes it.
#pragma once

#include <toml++/toml.h>

#include <algorithm>
#include <span>

#include "app/duration.h"
#include "app/spelling.h"
#include "base/error.h"
#include "base/text.h"

namespace gcmcrypt::daemon {

inline std::optional<std::string> nearest_key(std::string_view key, std::span<const std::string_view> known) {
  return nearest_name(key.substr(0, 64), std::vector<std::string>(known.begin(), known.end()));
}

inline std::string in_quotes(std::string_view text) { return "\"" + printable(text) + "\""; }

// One value, and the key that it stands under.
class Value {
 public:
  Value(const toml::node& node, std::string_view key, const std::string& file)
      : node_(&node), key_(key), file_(&file) {}

  std::string where() const { return where(node_->source()); }
  [[noreturn]] void refuse(const std::string& cause, const std::string& hint = {}) const {
    throw Error(Failure::kUsage, where() + ": " + std::string(key_) + " " + cause, hint);
  }
  const toml::node& node() const { return *node_; }

  std::string text() const {
    if (!node_->is_string()) refuse("must be text in quotes");
    const std::string& text = node_->as_string()->get();
    if (text.find('\0') != std::string::npos) refuse("holds a zero byte");
    return text;
  }

  bool boolean() const {
    if (!node_->is_boolean()) refuse("must be true or false, without quotes");
    return node_->as_boolean()->get();
  }

  unsigned number(unsigned least, unsigned most) const {
    const auto* value = node_->as_integer();
    if (value == nullptr || value->get() < least || value->get() > most) {
      refuse("must be a whole number from " + std::to_string(least) + " to " + std::to_string(most) +
             (node_->is_string() ? ", without quotes" : ""));
    }
    return static_cast<unsigned>(value->get());
  }

  std::chrono::milliseconds duration() const {
    const auto duration =
        node_->is_string() ? parse_duration(text()) : duration_of_seconds(node_->value_or(-1.0));
    if (!duration)
      refuse("must be a duration, such as \"30s\"",
             "the units are ms, s, m, h and d; a bare number is seconds");
    return *duration;
  }

  // `names` are in the order of the enumeration.
  template <class Enum>
  Enum choice(std::span<const std::string_view> names) const {
    const auto found = std::find(names.begin(), names.end(), node_->value_or(std::string_view()));
    if (found != names.end()) return static_cast<Enum>(found - names.begin());
    refuse("must be one of " + joined(names, ", ", in_quotes));
  }

  // A lone value is a list of one.
  std::vector<Value> list() const {
    if (!node_->is_array()) return {*this};
    std::vector<Value> values;
    for (const toml::node& element : *node_->as_array()) values.emplace_back(element, key_, *file_);
    return values;
  }

  // The rest treat this value as a table.
  std::optional<Value> find(std::string_view key) const {
    const toml::node* found = table().get(key);
    if (found == nullptr) return std::nullopt;
    return Value(*found, key, *file_);
  }

  std::vector<std::pair<std::string_view, Value>> entries() const {
    std::vector<std::pair<std::string_view, Value>> all;
    for (const auto& [key, node] : table()) all.emplace_back(key.str(), Value(node, key_, *file_));
    return all;
  }

  Value require(std::string_view key) const {
    const auto found = find(key);
    if (!found) refuse("needs " + in_quotes(key));
    return *found;
  }

  // `advise` may explain an unknown key better than the nearest known one would.
  template <class Advise>
  void allow_only(std::span<const std::string_view> known, Advise advise) const {
    for (const auto& entry : table()) {
      const std::string_view key = entry.first.str();
      if (std::find(known.begin(), known.end(), key) != known.end()) continue;
      std::string advice = advise(key);
      if (advice.empty()) {
        const auto nearest = nearest_key(key, known);
        advice = nearest ? "did you mean " + in_quotes(*nearest) + "?" : "gcmcryptd.toml(5) lists the keys";
      }
      throw Error(Failure::kUsage,
                  where(entry.first.source()) + ": unknown key " + in_quotes(key) + "; " + advice);
    }
  }

 private:
  // What came from the command line has no line.
  std::string where(const toml::source_region& source) const {
    return source.begin ? *file_ + ":" + std::to_string(source.begin.line) : *file_;
  }

  const toml::table& table() const {
    if (!node_->is_table()) refuse("must be a table");
    return *node_->as_table();
  }

  const toml::node* node_;
  std::string_view key_;
  const std::string* file_;
};

}  // namespace gcmcrypt::daemon
