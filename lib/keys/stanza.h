// age's stanzas, in which its plugins talk and wrap secrets:
//
//     -> TYPE ARGUMENT...
//     the body, as unpadded base64 in lines of 64, of which the last is shorter or empty
#pragma once

#include <optional>
#include <utility>

#include "base/secret.h"

namespace gcmcrypt::keys {

struct Stanza {
  std::string_view type() const { return word(0); }
  // Empty past the last one.
  std::string_view word(size_t index) const;
  // The first line without its first `count` words.
  ByteView words_from(size_t count) const;

  SecretBytes words;  // the first line after "-> ". It may hold an identity
  SecretBytes body;
};

// `words` are printable ASCII with one space between them.
void append_stanza(SecretBytes& text, ByteView words, ByteView body = {});

// Takes a stream of stanzas one line at a time, and accepts only what append_stanza() can write.
class StanzaParser {
 public:
  enum class Result { kIncomplete, kComplete, kInvalid };

  // `line` is without its LF.
  Result add_line(std::string_view line);
  // After kComplete.
  Stanza take() { return std::exchange(stanza_, {}); }

 private:
  Stanza stanza_;
};

// Empty unless `text` is one or more whole stanzas.
std::optional<std::vector<Stanza>> parse_stanzas(ByteView text);

// The encoding of bodies, which some arguments use too. Empty unless it is canonical. Constant-time.
std::optional<SecretBytes> from_unpadded_base64(std::string_view text);
SecretBytes to_unpadded_base64(ByteView bytes);

}  // namespace gcmcrypt::keys
