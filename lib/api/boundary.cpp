#include "api/boundary.h"

#include <algorithm>
#include <limits>

#include "cipher/counter_table.h"

namespace gcmcrypt::api {
namespace {

constexpr int64_t kHighestErrno = 4095;

gcmcrypt_status status_of(Failure failure) {
  switch (failure) {
    case Failure::kSystem:
      break;
    case Failure::kUsage:
      return GCMCRYPT_E_USAGE;
    case Failure::kWrongKey:
      return GCMCRYPT_E_WRONG_KEY;
    case Failure::kDamaged:
      return GCMCRYPT_E_DAMAGED;
    case Failure::kSender:
      return GCMCRYPT_E_SENDER;
  }
  return GCMCRYPT_E_SYSTEM;
}

// A message that is too long is cut between characters. A hint is added only if it fits.
void describe(gcmcrypt_error* error, int system_errno, std::string_view message, std::string_view hint = {}) {
  if (error == nullptr) return;
  *error = {system_errno, {}};
  constexpr size_t kRoom = sizeof error->message - 1;
  size_t size = std::min(message.size(), kRoom);
  while (size > 0 && size < message.size() && (message[size] & 0xc0) == 0x80) --size;
  char* const end = std::copy_n(message.data(), size, error->message);
  constexpr std::string_view kSeparator = "; ";
  if (!hint.empty() && message.size() + kSeparator.size() + hint.size() <= kRoom) {
    std::ranges::copy(hint, std::ranges::copy(kSeparator, end).out);
  }
}

void check_bytes(const void* data, size_t size, const char* name) {
  if (size != 0 && data == nullptr) refuse(std::string(name) + " is NULL");
  // As when a failed read()'s -1 is passed on.
  if (size > size_t{std::numeric_limits<ptrdiff_t>::max()})
    refuse(std::string(name) + " has a negative size");
}

}  // namespace

gcmcrypt_status report_exception(gcmcrypt_error* error) noexcept {
  try {
    throw;
  } catch (const Error& failure) {
    describe(error, failure.system_errno(), failure.what(), failure.hint());
    return status_of(failure.failure());
  } catch (const std::bad_alloc&) {
    describe(error, ENOMEM, "out of memory");
  } catch (...) {
    // Its text may be a callback's, and so need not be fit to show.
    describe(error, 0, "stopped by an unexpected C++ exception");
  }
  return GCMCRYPT_E_SYSTEM;
}

void refuse(const std::string& message) { throw Error(Failure::kUsage, message); }

ByteView input_bytes(const void* data, size_t size, const char* name) {
  check_bytes(data, size, name);
  return {static_cast<const uint8_t*>(data), size};
}

MutableBytes output_bytes(void* data, size_t size, const char* name) {
  check_bytes(data, size, name);
  return {static_cast<uint8_t*>(data), size};
}

void check_callback(const char* name, int64_t result, size_t size) {
  if (result == static_cast<int64_t>(size)) return;
  const std::string callback = std::string("the ") + name + " callback";
  if (result < 0 && result >= -kHighestErrno)
    throw system_error(callback + " failed", static_cast<int>(-result));
  throw Error(Failure::kSystem,
              callback + " returned " + std::to_string(result) + " instead of " + std::to_string(size));
}

CacheWiper::~CacheWiper() { cipher::CounterTable::forget_all(); }

}  // namespace gcmcrypt::api
