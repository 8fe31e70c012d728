// An output that is being written. Constructing one opens it; destroying one that was not committed leaves
// nothing behind, where that is possible. The kinds are in direct_output.h and staged_output.h.
#pragma once

#include "cmd/batch/commit/commit.h"
#include "io/sink.h"

namespace gcmcrypt::cmd {

enum class Content {
  kPlaintext,   // private to its owner
  kCiphertext,  // kept off terminals
  kArmor,
};

inline Content encrypted_content(bool armor) { return armor ? Content::kArmor : Content::kCiphertext; }

// What goes into an output, and where that comes from.
struct Payload {
  bool has_input_file() const { return input != nullptr && input->is_whole_file(); }
  // Then the output takes the input's mtime, and may stand in for it.
  bool is_all_of_input_file() const { return has_input_file() && !differs_from_input; }

  Content content;
  const io::FileSource* input = nullptr;  // must outlive the output
  bool differs_from_input = false;        // its data is a part of the input's, or an edit of it
};

class Output {
 public:
  Output() = default;
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  virtual ~Output() = default;

  virtual io::Sink& sink() = 0;
  // The header size that lets tools such as rsync see the output as changed, or 0 if any size will do. It may
  // peek at `plaintext`. Null stands for the data of the file that is replaced.
  virtual size_t min_header_size(io::Source* /*plaintext*/) const { return 0; }
  // For a warning that is true only once the output is committed.
  void warn_after_commit(std::string warning) { warnings_.push_back(std::move(warning)); }

  // Ends the writing, and gives the output its name.
  void commit();
  // Ends the writing. If a name remains to be given, it returns that commit, which can share its syncs.
  virtual std::optional<Commit> finish() = 0;

 protected:
  // If the output is made from all of an input file, throws unless that still holds what was read.
  std::optional<WatchedInput> check_input(const Payload& payload, bool warns_of_growth);

  std::vector<std::string> warnings_;
};

}  // namespace gcmcrypt::cmd
