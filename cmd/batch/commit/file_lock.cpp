#include "cmd/batch/commit/file_lock.h"

namespace gcmcrypt::cmd {
namespace {

// Every release must agree on these.
constexpr off_t kChangeByte = 0x4743'4d00'0000'0000;
constexpr off_t kReadByte = kChangeByte + 1;

struct flock bytes_from(off_t start, off_t count, short type) {
  struct flock range {};
  range.l_type = type;
  range.l_whence = SEEK_SET;
  range.l_start = start;
  range.l_len = count;
  return range;
}

bool control(const File& file, int command, struct flock& range) {
  return uninterrupted([&] { return fcntl(file.number(), command, &range); }) == 0;
}

bool set_lock(const File& file, struct flock range) { return control(file, F_OFD_SETLK, range); }

}  // namespace

FileLock::FileLock(const File& file, Use use) : file_(file) {
  const off_t own_byte = use == Use::kRead ? kReadByte : kChangeByte;
  // A new output is open only for writing, and so can take only an exclusive lock.
  const bool is_set = set_lock(file, bytes_from(own_byte, 1, F_RDLCK)) ||
                      (errno == EBADF && set_lock(file, bytes_from(own_byte, 1, F_WRLCK)));
  if (!is_set && errno != EAGAIN && errno != EACCES) return;

  struct flock other = bytes_from(kChangeByte, use == Use::kRead ? 1 : 2, F_WRLCK);
  if (!control(file, F_OFD_GETLK, other)) return;
  // A lock that starts lower is another program's on the whole file, as flock(1) takes on NFS.
  is_contended_ = other.l_type == F_UNLCK ? !is_set : other.l_start >= kChangeByte;
}

FileLock::~FileLock() { set_lock(file_, bytes_from(kChangeByte, 2, F_UNLCK)); }

}  // namespace gcmcrypt::cmd
