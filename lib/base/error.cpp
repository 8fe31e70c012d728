#include "base/error.h"

#include <system_error>

#include "base/text.h"

namespace gcmcrypt {

Error system_error(const std::string& what, int number) {
  const bool out_of_space = number == ENOSPC || number == EDQUOT;
  return {Exit::kSystem, what + ": " + std::generic_category().message(number),
          out_of_space ? "free some space, or write to another disk" : ""};
}

Error file_error(std::string_view path, std::string_view action) {
  const int number = errno;
  return system_error(printable(path).append(": ").append(action), number);
}

}  // namespace gcmcrypt
