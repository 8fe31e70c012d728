// Who reads and vouches for a file once rekey or edit has written it again.
#pragma once

#include <mutex>
#include <set>

#include "cmd/readers/names.h"
#include "format/gcm/audience.h"
#include "format/gcm/unlocked_header.h"

namespace gcmcrypt::cmd {

// What --drop names.
struct Dropped {
  Words keys;  // or the names that -R gives them
  bool sender = false;
  bool unknown = false;
};
Dropped parse_dropped(const Words& words);

// Chooses the new readers of each file in a run, and throws Refusal for a file that it cannot rewrite. Any
// thread may call its methods.
class Rewrite {
 public:
  // `added` has the sender, and the readers that every file gets. It refuses options that contradict each
  // other. The references must outlive it.
  Rewrite(KeyLoader& loader, const format::Keyring& keyring, format::Audience added, Dropped dropped);

  // The file's present readers and `added`, less those dropped. It refuses a file with a reader that it
  // cannot keep, or that -R lacks.
  format::Audience for_present_readers(const format::UnlockedHeader& file);

  // `added` alone. `new_secrets` has whatever secrets of those readers are known. It refuses to leave out a
  // listed reader that is not dropped, and warns of every other loss.
  format::Audience for_new_readers(const format::UnlockedHeader& file, const format::Keyring& new_secrets);

  const Names& names() const { return names_; }
  // After the run: a dropped key that no file listed may be the wrong one.
  void warn_of_idle_drops() const;

 private:
  void refuse_unasked_losses(const format::UnlockedHeader& file) const;
  bool drops(const format::FileReader& reader, const std::string& name);
  const keys::AnyKey& key_to_keep(const format::FileReader& reader, const format::UnlockedHeader& file) const;
  format::Audience with_passphrase_of(const format::UnlockedHeader& file);
  void warn_unless_kept(const format::FileReader& reader, const format::UnlockedHeader& file,
                        const format::Keyring& new_secrets);

  const format::Keyring& keyring_;
  format::Audience added_;
  Dropped dropped_;
  std::set<keys::AnyKey> dropped_keys_;
  Names names_;
  bool has_reader_list_;
  NamedKeys expected_;  // given with -r, which people expect to add a reader

  std::mutex mutex_;
  std::set<keys::AnyKey> seen_dropped_;
  std::vector<std::pair<keys::Argon2Cost, format::Audience>> with_passphrase_;
  bool has_lost_passphrase_ = false;
};

}  // namespace gcmcrypt::cmd
