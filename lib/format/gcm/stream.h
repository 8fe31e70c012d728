// Encrypting and decrypting what arrives in pieces of any size, on the calling thread.
//
// Whole records go straight from the caller's memory. Once a call has thrown, or finish() has returned, any
// further call is Failure::kUsage. `out` must outlive the stream, and is never given zero bytes.
#pragma once

#include <utility>

#include "format/detect.h"
#include "format/gcm/unlocked_header.h"
#include "format/gcm/writer.h"
#include "io/converter.h"

namespace gcmcrypt::format {

// Lets a stream's calls through, until one fails or the last has been made.
class CallOrder {
 public:
  template <class Call>
  void run(Call call, bool is_last) {
    if (!std::exchange(is_open_, false)) throw Error(Failure::kUsage, "the stream has failed or is finished");
    call();
    is_open_ = !is_last;
  }

 private:
  bool is_open_ = true;
};

class Encryptor {
 public:
  // Draws a file key, and writes all that comes before record 0. Errors start with `name`.
  Encryptor(io::Sink& out, const Audience& audience, const WriteOptions& options, std::string name);

  void update(ByteView plaintext);
  // Writes the last record, without which the output is no valid file.
  void finish();

 private:
  std::string name_;
  Writer writer_;
  io::Converter records_;
  CallOrder order_;
};

// Binary or armored. Only verified chunks reach `out`.
class Decryptor {
 public:
  // Errors start with `name`.
  Decryptor(io::Sink& out, Keyring keyring, std::string name);
  Decryptor(const Decryptor&) = delete;

  void update(ByteView ciphertext);
  // The data is whole only if this returns.
  void finish();
  // Null until the header has arrived and opened.
  const UnlockedHeader* header() const { return header_ ? &*header_ : nullptr; }

 private:
  void take_input(ByteView input);
  void choose_form();
  void take_armor_or_file(ByteView input);
  void take_file(ByteView bytes);
  void end_input();

  io::Sink& out_;
  Keyring keyring_;
  std::string name_;
  CallOrder order_;
  Bytes first_bytes_;             // until there are enough to judge
  std::optional<Format> format_;  // from then on
  std::optional<io::ArmorFilter> armor_;
  HeaderParser parser_;
  FileStart start_;
  std::optional<UnlockedHeader> header_;
  std::optional<io::Converter> records_;
};

}  // namespace gcmcrypt::format
