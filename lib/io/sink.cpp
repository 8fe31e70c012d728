#include "io/sink.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include "io/source.h"

namespace gcmcrypt::io {

void Sink::write_at(uint64_t, ByteView) { throw system_error("cannot write out of order", ESPIPE); }

StreamSink::StreamSink(const File& file) : file_(file) { widen_pipe(file_); }

void FileSink::write(ByteView bytes) {
  file_.write_at(size_, bytes);
  size_ += bytes.size();
}

std::optional<uint64_t> FileSink::reserve(uint64_t size) {
  // Blocks allocated at once spare ext4 much work in each write. The same call slows tmpfs, and turns off
  // Btrfs's compression. If it fails, the writes will say why.
  struct statfs file_system {};
  if (fstatfs(file_.number(), &file_system) == 0 && file_system.f_type == EXT4_SUPER_MAGIC) {
    fallocate(file_.number(), 0, static_cast<off_t>(size_), static_cast<off_t>(size));
  }
  return std::exchange(size_, size_ + size);
}

}  // namespace gcmcrypt::io
