// An encrypted file, binary or armored, read up to its first record.
#pragma once

#include "format/gcm/payload.h"
#include "io/armor.h"

namespace gcmcrypt::format {

class Reader {
 public:
  // Anything that is not our format, or has a malformed header, is Failure::kDamaged.
  explicit Reader(io::Source& input);

  const Header& header() const { return header_; }
  bool is_armored() const { return armor_ != nullptr; }
  // For those who replace or remove the file, once they have read all its records. Throws Failure::kUsage.
  void refuse_text_outside_armor() const;

  // The decoded file, standing at record 0 until someone reads on.
  io::Source& records() { return armor_ ? *armor_ : input_; }
  uint64_t records_start() const { return header_.bytes().size() + preamble_.size(); }
  // What the file's length implies: unverified. It uses up a source that has no size.
  uint64_t measure_data();

 private:
  friend class UnlockedFile;
  io::Source& find_start();

  io::Source& input_;
  std::unique_ptr<io::Source> narrowed_;
  std::unique_ptr<io::ArmorSource> armor_;
  Header header_;
  Bytes preamble_;  // the payload's salt and commitment
};

// Proof that a key fits and that the header is authentic.
class UnlockedFile {
 public:
  UnlockedFile(Reader& reader, const Keyring& keyring);

  io::Source& records() const { return reader_.records(); }
  RecordOpener opener() const { return {key_, records(), reader_.records_start()}; }

  // The recipient whose secret key opened it, if one did.
  const std::optional<keys::PublicKey>& opened_by() const { return slot_.recipient; }
  // Gives nothing if they are hidden.
  std::optional<std::vector<keys::PublicKey>> recipients() const;

 private:
  Reader& reader_;
  OpenedSlot slot_;
  PayloadKey key_;
};

}  // namespace gcmcrypt::format
