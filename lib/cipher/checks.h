// What this layer checks before it calls a kernel, which checks nothing.
#pragma once

#include <string>

#include "base/bytes.h"
#include "base/error.h"

namespace gcmcrypt::cipher {

[[noreturn, gnu::cold, gnu::noinline]] inline void reject_call(const char* reason) {
  throw Error(Failure::kSystem, std::string("internal error: ") + reason);
}

inline void check_key_size(ByteView key) {
  if (key.size() != 16 && key.size() != 24 && key.size() != 32)
    reject_call("an AES key has 16, 24 or 32 bytes");
}

inline void check_buffers(ByteView in, ByteView out) {
  if (in.size() != out.size()) reject_call("a cipher's output has the wrong size");
  const auto from = reinterpret_cast<uintptr_t>(in.data());
  const auto to = reinterpret_cast<uintptr_t>(out.data());
  if (from != to && (from - to < in.size() || to - from < in.size())) {
    reject_call("a cipher's input and output overlap in part");
  }
}

}  // namespace gcmcrypt::cipher
