#include "base/random.h"

#include <sys/random.h>

#include "base/descriptor.h"
#include "base/error.h"

namespace gcmcrypt {

void fill_random(MutableBytes bytes) {
  while (!bytes.empty()) {
    const ssize_t count = uninterrupted([&] { return getrandom(bytes.data(), bytes.size(), 0); });
    if (count < 0) throw system_error("cannot get random bytes from the system");
    bytes = bytes.subspan(static_cast<size_t>(count));
  }
}

}  // namespace gcmcrypt
