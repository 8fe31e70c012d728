// An encrypted file, binary or armored, read up to its first record.
#pragma once

#include "format/gcm/unlocked_header.h"
#include "io/armor.h"

namespace gcmcrypt::format {

class Reader {
 public:
  // Anything that is not our format, or has a malformed header, is Failure::kDamaged. `input` must outlive
  // it.
  explicit Reader(io::Source& input);

  const Header& header() const { return start_.header; }
  const FileStart& start() const { return start_; }
  bool is_armored() const { return armor_ != nullptr; }
  // For those who replace or remove the file, once they have read all its records. Throws Failure::kUsage.
  void refuse_text_outside_armor() const;

  // The decoded file, standing at record 0 until someone reads on.
  io::Source& records() { return armor_ ? *armor_ : input_; }
  // What the file's length implies: unverified. It uses up a source that has no size.
  uint64_t measure_data();

 private:
  io::Source& input_;
  std::unique_ptr<io::ArmorSource> armor_;
  FileStart start_;
};

// An unlocked header, and the records behind it. `reader` and `keyring` must outlive it.
class UnlockedFile : public UnlockedHeader {
 public:
  UnlockedFile(Reader& reader, const Keyring& keyring, Commitment commitment = Commitment::kMustVerify);

  io::Source& records() const { return reader_.records(); }

 private:
  Reader& reader_;
};

}  // namespace gcmcrypt::format
