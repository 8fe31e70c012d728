// Where C meets C++: arguments are checked on the way in, and exceptions become statuses on the way out.
#pragma once

#include <cxxabi.h>

#include "api/fork.h"
#include "api/gcmcrypt.h"
#include "base/bytes.h"
#include "base/error.h"

namespace gcmcrypt::api {

// Describes the exception being handled. It allocates nothing.
gcmcrypt_status report_exception(gcmcrypt_error* error) noexcept;

// Runs the body of an exported function that can take no lock.
template <class Body>
gcmcrypt_status guarded_lock_free(gcmcrypt_error* error, Body body) {
  try {
    body();
    return GCMCRYPT_OK;
  } catch (const abi::__forced_unwind&) {
    throw;  // a cancelled thread: the C library aborts if this is stopped
  } catch (...) {
    return report_exception(error);
  }
}

// Runs the body of any other.
template <class Body>
gcmcrypt_status guarded(gcmcrypt_error* error, Body body) {
  const ForksWait forks_wait;
  return guarded_lock_free(error, body);
}

// Each of these throws Failure::kUsage. `name` is the argument's.
[[noreturn]] void refuse(const std::string& message);

template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) refuse(std::string(name) + " is NULL");
  return *pointer;
}

ByteView input_bytes(const void* data, size_t size, const char* name);
MutableBytes output_bytes(void* data, size_t size, const char* name);

// Failure::kSystem unless a callback that was given `size` bytes says that it moved them all.
void check_callback(const char* name, int64_t result, size_t size);

// Runs and checks a callback, from within guarded().
template <class Call>
void call_back(const char* name, size_t size, Call call) {
  const ForksProceed forks_proceed;
  check_callback(name, call(), size);
}

// Put in each call that seals or opens records, so that no thread's cache holds anything of a key once the
// call has returned. An object can then be freed on any thread.
struct CacheWiper {
  ~CacheWiper();
};

}  // namespace gcmcrypt::api
