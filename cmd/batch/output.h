// One output, under the rules of docs/cli.md: what it may replace, what it is like, and how it is committed.
#pragma once

#include <functional>

#include "cmd/batch/commit/commit.h"
#include "cmd/batch/direct_output.h"
#include "cmd/batch/file_sink.h"
#include "cmd/batch/job.h"

namespace gcmcrypt::cmd {

// Until it is committed, destroying it leaves nothing behind. Its options and its input must outlive it.
class Output {
 public:
  // Throws if the file at `path`, with this status, must never be written over.
  using Guard = std::function<void(const std::string& path, const struct stat& status)>;
  // Takes over a commit and the reporting of its result.
  using Submit = std::function<void(Commit)>;

  // Looks, and refuses what the rules forbid. Nothing is created yet. `input` is the job's, if it has a file.
  Output(Job job, Content content, const OutputOptions& options, const Guard& guard,
         const io::FileSource* input = nullptr, Submit submit = {});

  // One that is synced, and replaces nothing. If the name is taken, now or at the commit, the error's
  // system_errno() is EEXIST.
  static Output new_file(const std::string& path, Content content);
  // One that replaces `input`, which was opened from `path`, behind any link. It keeps the owner, mode and
  // extended attributes. The commit fails if the file has changed since it was opened.
  static Output in_place(const std::string& path, const io::FileSource& input, Content content,
                         Submit submit = {});

  // The regular file that it would replace.
  const std::optional<struct stat>& replaced() const { return replaced_; }
  // For --update: whether that file has the input's mtime, as far as its file system keeps one, and so may be
  // skipped if its data size matches too.
  bool may_skip() const;
  // For --update when decrypting: throws if that file is newer than the input, unless -f is given.
  void keep_if_newer() const;
  // The header size with which an encrypted output shows to mirrors as a change, or 0 if any will do. It may
  // peek at `plaintext`. Null stands for the data of the file that is replaced.
  size_t min_header_size(io::Source* plaintext) const;

  io::Sink& open();
  // For a warning that is true only once the output has its name.
  void warn_once_committed(std::string warning) { warnings_.push_back(std::move(warning)); }

  // Gives the output its name, now.
  void commit();
  // For an output made from all of the input, whose mtime it takes. With --remove, deletes the input. If
  // there is a Submit, that may get the commit.
  [[nodiscard]] JobResult commit_whole();

 private:
  struct InPlace {};
  Output(InPlace, const std::string& path, const io::FileSource& input, Content content, Submit submit);

  void examine_path(const Guard& guard);
  bool has_whole_input() const { return input_ != nullptr && input_->is_whole_file(); }
  void hold_old_file();
  void set_attributes();
  Commit prepare_commit(std::optional<WatchedInput> input);

  Job job_;
  Content content_;
  const OutputOptions& options_;
  const io::FileSource* input_;
  Submit submit_;
  bool is_direct_ = false;
  bool is_in_place_ = false;
  std::optional<struct stat> old_entry_;  // what has the name: replaced_, or a link
  std::optional<struct stat> replaced_;
  std::optional<File> old_file_;
  std::optional<DirectOutput> direct_;
  std::unique_ptr<StagedFile> staged_;
  std::optional<FileSink> file_sink_;
  std::vector<std::string> warnings_;
};

}  // namespace gcmcrypt::cmd
