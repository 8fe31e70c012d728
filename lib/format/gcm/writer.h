// A new file, binary or armored, written up to its first record.
#pragma once

#include "format/gcm/audience.h"
#include "format/gcm/payload.h"
#include "io/armor.h"

namespace gcmcrypt::format {

struct WriteOptions {
  bool armor = false;
  // A filler slot brings the header to this size, unless that would break a limit.
  size_t min_header_size = 0;
};

class Writer {
 public:
  // Draws a file key. If the header cannot be sealed, nothing is written. `out` must outlive it.
  Writer(io::Sink& out, const Audience& audience, const WriteOptions& options);

  const PayloadKey& key() const { return key_; }
  io::Sink& records() { return armor_ ? *armor_ : out_; }
  // After the last record.
  void finish();

 private:
  io::Sink& out_;
  std::optional<io::ArmorSink> armor_;
  PayloadKey key_;
};

}  // namespace gcmcrypt::format
