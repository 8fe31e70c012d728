#pragma once

#include "base/error.h"

namespace gcmcrypt::cmd {

// A file is refused for a cause that may hold for every file of a tree. A batch prints each cause once.
class Refusal : public Error {
 public:
  Refusal(const std::string& file, const std::string& cause, const std::string& hint)
      : Error(Failure::kUsage, file + ": " + cause, hint), cause_offset_(file.size()) {}

  std::string_view cause() const { return std::string_view(what()).substr(cause_offset_); }

 private:
  size_t cause_offset_;
};

}  // namespace gcmcrypt::cmd
