// What a file system can be trusted to do.
#pragma once

#include <string>

namespace gcmcrypt::cmd {

// The defaults are for one that is unknown.
struct FileSystem {
  // The one that holds `directory`. The defaults, if that cannot be found out.
  static FileSystem of(const std::string& directory);

  // syncfs() reaches the disk and reports errors.
  bool has_sound_syncfs = false;
  // Write errors may be held back until the file is closed.
  bool reports_errors_on_close = true;
  // Linking an unnamed file is cheap. OpenZFS waits for a whole transaction group.
  bool links_unnamed_files = true;
  // fsync() works on an unnamed file. Btrfs long did nothing for one.
  bool syncs_unnamed_files = true;
  // A FUSE server may insist on order, as rclone does.
  bool writes_out_of_order = true;
  // RENAME_EXCHANGE works or is refused. exfat-fuse 1.4 takes it for a plain rename, and may then crash.
  bool heeds_exchanges = true;
  // An inode's number lasts as long as the file. rclone draws a new one whenever it lists the directory
  // again.
  bool keeps_inode_numbers = true;
  // The ctime says when a file was written. FAT and most FUSE servers repeat the mtime there.
  bool keeps_ctime = true;
  // Blocks allocated at once spare ext4 much work in each write. The same call slows tmpfs, and turns off
  // Btrfs's compression.
  bool gains_from_preallocation = false;
};

}  // namespace gcmcrypt::cmd
