#include "cmd/batch/commit/file_system.h"

#include <linux/magic.h>
#include <sys/utsname.h>
#include <sys/vfs.h>

#include <cstdint>
#include <cstring>

namespace gcmcrypt::cmd {
namespace {

constexpr uint32_t kZfsMagic = 0x2fc12fc1;

bool syncfs_reports_errors() {
  static const bool reports = [] {
    utsname system{};
    return uname(&system) == 0 && strverscmp(system.release, "5.8") >= 0;
  }();
  return reports;
}

FileSystem of_type(uint32_t type) {
  const bool is_journalled = type == EXT4_SUPER_MAGIC || type == XFS_SUPER_MAGIC || type == BTRFS_SUPER_MAGIC;
  return {
      .has_sound_syncfs = is_journalled && syncfs_reports_errors(),
      .reports_errors_on_close = !is_journalled && type != TMPFS_MAGIC,
      .links_unnamed_files = type != kZfsMagic,
      .syncs_unnamed_files = type != BTRFS_SUPER_MAGIC,
      .writes_out_of_order = type != FUSE_SUPER_MAGIC,
      .heeds_exchanges = type != FUSE_SUPER_MAGIC,
      .keeps_inode_numbers = type != FUSE_SUPER_MAGIC,
      .keeps_ctime = type != FUSE_SUPER_MAGIC && type != MSDOS_SUPER_MAGIC && type != EXFAT_SUPER_MAGIC,
      .gains_from_preallocation = type == EXT4_SUPER_MAGIC,
  };
}

}  // namespace

FileSystem FileSystem::of(const std::string& directory) {
  // A walk asks about one directory many times over.
  thread_local std::string last_directory;
  thread_local FileSystem last_answer;
  if (directory != last_directory) {
    struct statfs found {};
    if (statfs(directory.c_str(), &found) != 0) return {};
    last_directory = directory;
    last_answer = of_type(static_cast<uint32_t>(found.f_type));
  }
  return last_answer;
}

}  // namespace gcmcrypt::cmd
