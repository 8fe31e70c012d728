// Saved state. One function of each class lists its fields, and serves both to save and to load them.
#pragma once

#include <string>
#include <type_traits>

#include "base/secret.h"
#include "tunnel/timing.h"

namespace gcmcrypt::tunnel {

// What Flow::save() writes. Flow::restore() reads this and every earlier one.
inline constexpr uint8_t kStateVersion = 1;

// Loading throws Failure::kDamaged for anything that is missing or out of range.
class Archive {
 public:
  // Appends to `out`. Times are saved as distances from `now`, so that the pause counts against nobody.
  Archive(SecretBytes& out, Time now) : out_(&out), now_(now) {}
  // Loads from `in`, which must outlive the archive.
  Archive(ByteView in, Time now) : in_(in), now_(now) {}

  bool is_loading() const { return out_ == nullptr; }
  bool is_at_end() const { return in_.empty(); }
  Time now() const { return now_; }
  void require(bool condition) const;

  // An integer that is not negative, a bool or an enumerator.
  template <class T>
  void number(T& value, std::type_identity_t<T> most) {
    value = static_cast<T>(varint(static_cast<uint64_t>(value), static_cast<uint64_t>(most)));
  }
  void flag(bool& value) { number(value, true); }
  void duration(Duration& value);
  // May be kNever.
  void time(Time& value);
  // Of a size that both sides know.
  void fixed(MutableBytes bytes);
  // Saves `bytes`; or returns what was saved in their place, as a view of the input.
  ByteView sized(ByteView bytes, size_t most);
  void text(std::string& value);
  // Whether there is a value, whose fields the caller then lists.
  template <class T>
  bool present(std::optional<T>& value) {
    bool has_value = value.has_value();
    flag(has_value);
    if (has_value && !value) value.emplace();
    return has_value;
  }

 private:
  uint64_t varint(uint64_t value, uint64_t most);
  ByteView take(size_t size);

  SecretBytes* out_ = nullptr;
  ByteView in_;
  Time now_;
};

}  // namespace gcmcrypt::tunnel
