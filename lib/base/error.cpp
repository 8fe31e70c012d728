#include "base/error.h"

#include <system_error>

#include "base/text.h"

namespace gcmcrypt {

Error Error::restated(Failure failure, const std::string& message) const {
  Error other(failure, message, hint(), system_errno_);
  other.reason_ = reason_;
  return other;
}

Error system_error(const std::string& what, int number) {
  const bool out_of_space = number == ENOSPC || number == EDQUOT;
  return {Failure::kSystem, what + ": " + std::generic_category().message(number),
          out_of_space ? "free some space, or write to another disk" : "", number};
}

Error file_error(std::string_view path, std::string_view action) {
  const int number = errno;
  return system_error(printable(path).append(": ").append(action), number);
}

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {Failure::kSystem, "out of memory"};
  } catch (const std::exception& error) {
    return {Failure::kSystem, error.what()};
  }
}

}  // namespace gcmcrypt
