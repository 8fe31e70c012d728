// The bytes of saved state. A struct is a list of named fields, which one function `fields(Archive&, T&)`
// lists for both saving and loading. A field that is missing keeps its default, and an unknown one is
// ignored.
//
//   value of a struct    for each field: the name's size (1), the name, the value's size (8), the value
//   value of a list      the same, with empty names
//   value of a number    big-endian, without leading zeros
#pragma once

#include <map>
#include <string>
#include <utility>

#include "base/secret.h"
#include "tunnel/timing.h"

namespace gcmcrypt::tunnel {

// Raise it when a field changes its meaning, or when to ignore a new one would do harm.
inline constexpr uint8_t kStateVersion = 2;

// Throws Failure::kDamaged.
void require_intact(bool condition);

class Archive {
 public:
  // Appends to `out`.
  Archive(SecretBytes& out, Time now) : out_(&out), now_(now) {}
  // Loads the fields in `in`, which must outlive the archive. Loading throws Failure::kDamaged.
  Archive(ByteView in, Time now);

  bool is_loading() const { return out_ == nullptr; }

  // A number, bool, duration, string or array of bytes; a struct that has fields(); or an optional, vector,
  // pair or map of such. It returns whether the field is there.
  template <class T>
  bool operator()(std::string_view name, T& value) {
    if (!is_loading()) {
      const size_t start = begin_field(name);
      code(value, {});
      end_field(start);
      return true;
    }
    const std::optional<ByteView> found = find(name);
    if (found) code(value, *found);
    return found.has_value();
  }
  template <class T>
  bool operator()(std::string_view name, std::optional<T>& value) {
    if (is_loading() && find(name)) value.emplace();
    return value && (*this)(name, *value);
  }
  // An enumerator, from 0 to `last`.
  template <class Enum>
  void operator()(std::string_view name, Enum& value, Enum last) {
    auto number = static_cast<uint8_t>(value);
    (*this)(name, number);
    require_intact(number <= static_cast<uint8_t>(last));
    value = static_cast<Enum>(number);
  }
  // A moment, or kNever. It is saved as its distance from now, so that the pause counts against nobody.
  void time(std::string_view name, Time& value);

 private:
  size_t begin_field(std::string_view name);
  void end_field(size_t start);
  std::optional<ByteView> find(std::string_view name) const;

  // Each of these appends `value`, or loads it from `in`.
  void code_number(uint64_t& value, ByteView in);
  void code(Duration& value, ByteView in);
  template <class T>
  void code(T& value, ByteView in) {
    if constexpr (std::is_integral_v<T>) {
      auto number = static_cast<uint64_t>(value);
      code_number(number, in);
      value = static_cast<T>(number);
      require_intact(static_cast<uint64_t>(value) == number);
    } else if constexpr (requires { requires sizeof(*value.data()) == 1; }) {
      if (!is_loading()) return append(*out_, {reinterpret_cast<const uint8_t*>(value.data()), value.size()});
      if constexpr (requires { value.resize(0); }) value.resize(in.size());
      require_intact(value.size() == in.size());
      std::copy(in.begin(), in.end(), reinterpret_cast<uint8_t*>(value.data()));
    } else {
      Archive inner = is_loading() ? Archive(in, now_) : Archive(*out_, now_);
      inner.code_parts(value);
    }
  }
  template <class T>
  void code_parts(T& value) {
    fields(*this, value);
  }
  template <class First, class Second>
  void code_parts(std::pair<First, Second>& pair) {
    (*this)("key", pair.first);
    (*this)("value", pair.second);
  }
  template <class Item>
  void code_parts(std::vector<Item>& list) {
    if (is_loading()) {
      for (const auto& field : fields_) code(list.emplace_back(), field.second);
    } else {
      for (Item& item : list) (*this)("", item);
    }
  }
  template <class Name, class Value>
  void code_parts(std::map<Name, Value>& map) {
    std::vector<std::pair<Name, Value>> list(map.begin(), map.end());
    code_parts(list);
    if (is_loading()) map = {list.begin(), list.end()};
  }

  SecretBytes* out_ = nullptr;
  std::vector<std::pair<std::string_view, ByteView>> fields_;
  Time now_;
};

// The version, and then the value as one field.
template <class T>
SecretBytes encode(T&& value, Time now = {}) {
  SecretBytes bytes{kStateVersion};
  Archive(bytes, now)("state", value);
  return bytes;
}

// What follows the version, if that is kStateVersion. Throws Failure::kDamaged.
ByteView after_version(ByteView bytes);

template <class T>
T decode(ByteView bytes, Time now = {}) {
  T value;
  require_intact(Archive(after_version(bytes), now)("state", value));
  return value;
}

}  // namespace gcmcrypt::tunnel
