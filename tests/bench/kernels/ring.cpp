// The Rust crate ring, through the library that ring/ builds.
#include <dlfcn.h>

#include <cstdlib>
#include <memory>

#include "contenders.h"

namespace gcmcrypt::bench {
namespace {

template <class Function>
Function* find(const char* name) {
  static void* const library = dlopen(ring_library(), RTLD_NOW);
  require(library != nullptr, "loading ring");
  void* const function = dlsym(library, name);
  require(function != nullptr, name);
  return reinterpret_cast<Function*>(function);
}

}  // namespace

const char* ring_library() { return std::getenv("GCMCRYPT_RING"); }

Contender ring(const Work& work, const kernels::Kernel&) {
  if (ring_library() == nullptr) return {};
  const std::shared_ptr<void> key(find<void*(const uint8_t*)>("ring_new")(work.key().data()),
                                  find<void(void*)>("ring_free"));
  if (work.mode == Mode::kSeal) {
    const auto seal = find<bool(void*, const uint8_t*, uint8_t*, size_t)>("ring_seal");
    const auto run = [&work, key, seal](uint64_t number) {
      require(seal(key.get(), work.gcm_iv(number), work.out(), work.size), "ring's sealing");
    };
    return {"ring", run, Output::kInPlace};
  }
  const auto open = find<bool(void*, const uint8_t*, const uint8_t*, uint8_t*, size_t, size_t)>("ring_open");
  return {"ring", [&work, key, open](uint64_t number) {
            const auto gap = static_cast<size_t>(work.in() - work.out());
            require(open(key.get(), work.gcm_iv(number), work.tag(number).data(), work.out(), gap, work.size),
                    "ring's opening");
          }};
}

}  // namespace gcmcrypt::bench
