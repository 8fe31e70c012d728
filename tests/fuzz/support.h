// What the checks share.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>

#include "base/error.h"
#include "checks.h"

namespace gcmcrypt::fuzz {

// Throws something that the product does not catch. `promise` says what should have been true.
void require(bool holds, std::string_view promise);

inline bool same(ByteView a, ByteView b) { return as_text(a) == as_text(b); }
inline bool is_prefix(ByteView part, ByteView whole) { return as_text(whole).starts_with(as_text(part)); }
inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

// Valid UTF-8 on one line, with no control code and no secret key. It shares no code with printable().
void require_safe_to_show(std::string_view text);

// Runs `action`, and returns its Error once the code and the wording are checked. Other exceptions escape.
std::optional<Error> failure_of(std::initializer_list<Failure> allowed, const std::function<void()>& action);

// The first `size` bytes of the true data, of which byte i is i mod 251. At most 3 MiB.
ByteView sample_data(size_t size);

// One line, padded. OpenSSL does the work.
std::string to_base64(ByteView bytes);
// The characters of `text`, each taken as one byte, after a byte order mark.
Bytes to_utf16(std::string_view text, bool big_endian);

// Reads the input as a row of decisions. Past its end they are all zero.
class Choices {
 public:
  explicit Choices(ByteView input) : rest_(input) {}

  bool are_left() const { return !rest_.empty(); }
  // Takes as few bytes as can tell `limit` values apart.
  uint64_t below(uint64_t limit);
  bool flag() { return below(2) != 0; }
  // Exactly `size` bytes.
  Bytes bytes(size_t size);
  ByteView up_to(size_t size);
  ByteView rest() { return up_to(rest_.size()); }

 private:
  ByteView rest_;
};

}  // namespace gcmcrypt::fuzz
