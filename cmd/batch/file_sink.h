// Writing a new, empty regular file. The file reaches its full size only by the write of its last byte. So
// after a power cut, one whose data never reached the disk is too short, and --update does not take it for
// finished.
#pragma once

#include <mutex>

#include "cmd/batch/commit/staged_file.h"
#include "io/sink.h"

namespace gcmcrypt::cmd {

class FileSink : public io::Sink {
 public:
  // With `leaves_holes`, blocks of zeros are not written, unless the file system cannot skip them.
  FileSink(const StagedFile& staged, bool leaves_holes)
      : file_(staged.file()), file_system_(staged.file_system()), leaves_holes_(leaves_holes) {}

  void write(ByteView bytes) override;
  std::optional<uint64_t> reserve(uint64_t size) override;
  void write_at(uint64_t offset, ByteView bytes) override;

  // Writes what is held back. Call it before size().
  void finish();
  uint64_t size() const { return size_; }

 private:
  void flush();
  void append_now(ByteView bytes);
  bool allocate_ahead(uint64_t offset, uint64_t size, bool is_dense);
  void extend_almost_to(uint64_t size);
  void allocate(uint64_t offset, uint64_t size) const;

  const File& file_;
  const FileSystem& file_system_;
  bool leaves_holes_;
  uint64_t size_ = 0;
  SecretBytes head_;  // a short first write waits for the next, so that a small file costs one system call

  std::mutex mutex_;
  uint64_t frontier_ = 0;   // nothing beyond it has been written or allocated
  uint64_t allocated_ = 0;  // the end of the latest allocation
};

}  // namespace gcmcrypt::cmd
