// Writing a new, empty regular file.
#pragma once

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

  uint64_t size() const { return size_; }

 private:
  void extend_to(uint64_t size);
  void allocate(uint64_t offset, uint64_t size) const;

  const File& file_;
  const FileSystem& file_system_;
  bool leaves_holes_;
  uint64_t size_ = 0;
};

}  // namespace gcmcrypt::cmd
