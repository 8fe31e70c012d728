// Questions on the terminal itself, so that standard input stays free for data.
#pragma once

#include <mutex>
#include <string>

#include "base/descriptor.h"

namespace gcmcrypt::cmd {

// A turn at the terminal. While it lasts, our messages wait, and so do the questions of the other commands
// in the pipeline.
class Prompt {
 public:
  // Waits for the turn. With no terminal it is Failure::kUsage at once, saying that `what` is needed.
  Prompt(const std::string& what, const std::string& hint);

  // Each reads one line. `question` must be safe to print.
  SecretBytes ask_secret(const std::string& question) const;
  std::string ask(const std::string& question) const;

 private:
  SecretBytes read_answer(const std::string& question) const;

  std::unique_lock<std::mutex> console_;
  File terminal_;
};

// A turn for a passphrase, whose error names the passphrase options.
Prompt passphrase_prompt();

}  // namespace gcmcrypt::cmd
