// The user's editor.
#pragma once

#include <optional>
#include <string>

#include "cmd/edit/private_folder.h"

namespace gcmcrypt::cmd {

// $VISUAL, $EDITOR or vi. One that we know is told to keep all its files in the private folder.
class Editor {
 public:
  Editor();

  // Opens the folder's file, and waits. Returns what went wrong, as in "the terminal hung up", or nothing if
  // the editor succeeded.
  //
  // From here to the program's end no signal but SIGKILL ends it, since an edit has to be saved first. Ctrl-C
  // is the editor's business; other signals are passed on to it. No other thread may be running.
  std::optional<std::string> run(const PrivateFolder& folder);

  // After a failure: turns vim's swap file into text beside it, as nano leaves by itself.
  void recover_unsaved_text(const PrivateFolder& folder) const;

  // Whether it seems to have handed the file to another process, and not waited.
  bool has_returned_at_once() const { return has_returned_at_once_; }
  // Safe to print.
  std::string name() const;

 private:
  enum class Kind { kOther, kVim, kNvi, kNano };

  static Kind kind_of(const std::string& program);
  std::string script() const;

  std::string command_;
  std::string program_;  // the command, up to the end of the word that names the program
  Kind kind_;
  bool has_returned_at_once_ = false;
};

}  // namespace gcmcrypt::cmd
