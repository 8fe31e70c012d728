// The checks that keep `encrypt` from locking someone out by accident.
#pragma once

#include <atomic>

#include "cmd/keys/key_loader.h"
#include "format/gcm/audience.h"
#include "format/gcm/reader.h"

namespace gcmcrypt::cmd {

// For --remove: a tree may hold the only copy of the key that it is encrypted to. Throws Failure::kUsage.
// `force` is -f, which allows removing a file that is only suspected of being such a key.
void refuse_to_remove_key(io::Source& input, const format::Audience& audience, bool force);

// For --remove: Failure::kUsage if the outputs would lack a reader whom a file of keys lists.
void refuse_to_lose_readers(const KeyLoader& loader);

// Warns if the file at `path`, which is about to be replaced, has more readers than `audience`.
void warn_of_fewer_readers(const std::string& path, const format::Audience& audience);

// For --update, which skips outputs whatever their keys. Any thread may call it.
class SkippedOutputs {
 public:
  // The references must outlive it.
  SkippedOutputs(KeyLoader& loader, const format::Audience& audience);

  // Whether the output at `path` holds `size` bytes of data, and so may be skipped. If it does, and may have
  // other readers than this run's, that draws a warning: the first time only.
  bool is_up_to_date(const std::string& path, uint64_t size);

 private:
  std::optional<std::string> sign_of_other_readers(format::Reader& reader, const std::string& path,
                                                   const struct stat& status);
  bool keys_fit(format::Reader& reader) const;
  bool passphrase_fits(const format::Header& header, const std::string& name);

  KeyLoader& loader_;
  const format::Audience& audience_;
  std::set<keys::AnyKey> own_;  // the public halves of keyring_
  format::Keyring keyring_;
  std::atomic_flag has_tried_passphrase_;
  std::atomic<bool> has_warned_ = false;
};

}  // namespace gcmcrypt::cmd
