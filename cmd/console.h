// What the user sees. Any thread may write; lines never interleave.
#pragma once

#include <mutex>
#include <string>

#include "app/exit.h"

namespace gcmcrypt::cmd {

// Results, on standard output. A failed write throws.
void print(std::string_view text);

// The rest go to standard error, above the status line if there is one.
void report(const Error& error);
void write_message(const std::string& line);
// These three are silent after be_quiet().
void inform(const std::string& message);
void warn(const std::string& message);
// "file: cause", unless this run has already warned of that cause.
void warn_once(const std::string& file, const std::string& cause);
void be_quiet();

// Redraws a terminal's last line; an empty one erases it.
void show_status(const std::string& line);

// Erases the status line and holds back all messages, as a prompt needs.
std::unique_lock<std::mutex> hold_console();

}  // namespace gcmcrypt::cmd
