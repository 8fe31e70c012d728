// Outputs that are regular files. Each is built without a name, and gets one when it is committed.
#pragma once

#include "cmd/batch/destination.h"
#include "cmd/batch/file_sink.h"

namespace gcmcrypt::cmd {

// What the two kinds below share.
class StagedOutput : public Output {
 public:
  io::Sink& sink() override { return sink_; }
  size_t min_header_size(io::Source* plaintext) const override;

 protected:
  StagedOutput(Destination destination, const Payload& payload, mode_t mode, bool is_sparse);

  const File& file() const { return staged_->file(); }
  // Writes the last of the data, and sets the mtime.
  void end_data();
  // The output is spent after this.
  Commit make_commit();

  Destination destination_;
  Payload payload_;

 private:
  std::unique_ptr<StagedFile> staged_;
  FileSink sink_;
};

// A new file, or one that replaces a file other than its input.
class FileOutput : public StagedOutput {
 public:
  // `options` must outlive it.
  FileOutput(std::string input_path, const Destination& destination, const Payload& payload,
             const OutputOptions& options);
  // One that is synced, and replaces nothing. If the name is taken, now or at the commit, the error's
  // system_errno() is EEXIST.
  static FileOutput create(const std::string& path, Content content);

  std::optional<Commit> finish() override;

 private:
  std::string input_path_;
  const OutputOptions& options_;
  std::optional<File> old_file_;
};

// A new version of `payload.input`, which was opened from `path`, behind any link. It keeps the mode, the
// extended attributes and, as far as it can, the owner. The commit fails if the file has changed meanwhile.
class InPlaceOutput : public StagedOutput {
 public:
  InPlaceOutput(const std::string& path, const Payload& payload);

  std::optional<Commit> finish() override;
};

// Throws if permissions or the file system would refuse an InPlaceOutput for the regular file at `path`. Call
// it before the user types anything.
void require_rewritable(const std::string& path);

}  // namespace gcmcrypt::cmd
