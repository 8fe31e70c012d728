// Running the user's editor.
#pragma once

#include <optional>
#include <string>

namespace gcmcrypt::cmd {

// Runs $VISUAL, $EDITOR or vi on `path`, and waits. Returns what went wrong, as in "the terminal hung up", or
// nothing if the editor succeeded.
//
// From here to the program's end no signal but SIGKILL ends it, since an edit has to be saved first. Ctrl-C
// is the editor's business; other signals are passed on to it. No other thread may be running.
std::optional<std::string> run_editor(const std::string& path);

}  // namespace gcmcrypt::cmd
