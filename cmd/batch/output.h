// One job's output, under the rules of docs/cli.md: what may be replaced, and when it gets its name.
#pragma once

#include <memory>

#include "cmd/batch/jobs.h"
#include "cmd/batch/output_file.h"
#include "io/sink.h"
#include "io/source.h"

namespace gcmcrypt::cmd {

struct OutputOptions {
  // Adds -o, --output-dir, -f, --update, --sync and --remove.
  void add_to(CommandLine& command);

  std::optional<std::string> path;
  std::optional<std::string> directory;
  bool force = false;
  bool update = false;
  bool sync = false;
  bool remove = false;
  const char* update_help = "skip outputs that are up to date, and replace the rest";
  const char* remove_help = "delete each input once its output is on disk";
  std::string exists_hint = "use -f to replace it, or -o to choose another name";
};

enum class Content {
  kPlaintext,   // private to its owner
  kCiphertext,  // kept off terminals
  kArmor,
};

class Output {
 public:
  // Throws if the file at `path`, with this status, must never be written over.
  using Guard = std::function<void(const std::string& path, const struct stat& status)>;

  // Looks, and refuses what the rules forbid. Nothing is created yet.
  Output(const Job& job, Content content, const OutputOptions& options, const Guard& guard);

  // The regular file that it would replace.
  const std::optional<struct stat>& replaced() const { return replaced_; }
  // For --update: whether that file has the mtime of `input`, and may be skipped if its data size matches
  // too.
  bool may_skip(const io::FileSource& input) const;
  // For --update when decrypting: throws if that file is newer than `input`, unless -f is given.
  void keep_if_newer(const io::FileSource& input) const;

  io::Sink& open();
  // Gives the output its name.
  void commit();
  // The same for an output made from all of `input`, whose mtime it takes. With --remove, deletes the input.
  void commit_whole(const io::FileSource& input);

 private:
  void examine_path(const Guard& guard);
  void remove_input(const io::FileSource& input) const;

  Job job_;
  Content content_;
  const OutputOptions& options_;
  bool is_direct_ = false;
  bool name_is_taken_ = false;
  std::optional<struct stat> replaced_;
  std::optional<File> direct_;
  std::optional<OutputFile> built_;
  std::unique_ptr<io::Sink> sink_;
};

void copy_mtime(const struct stat& from, const File& to);

// Throws unless `path` still names the file that `input` opened, with the same size and mtime.
void require_unchanged(const std::string& path, const io::FileSource& input, const std::string& consequence);

}  // namespace gcmcrypt::cmd
