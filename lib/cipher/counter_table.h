// Keeps a kernel's cached counter rounds for the records that a thread is working on.
//
// A stale table gives wrong text under a valid tag, so a table is known only by a generation, which no two
// keys ever share, and by public record numbers. Tables belong to threads, not to keys, so an idle
// connection holds none.
#pragma once

#include "kernels/kernel.h"

namespace gcmcrypt::cipher {

// Names one key and base IV on one kernel. Never zero.
uint64_t new_generation();

class CounterTable {
 public:
  // Shorter records gain nothing from a table.
  static constexpr size_t kMinRecordSize = 512;

  // Wipes this thread's tables of that generation. Another thread's go when it replaces them, or ends.
  static void forget(uint64_t generation);
  // Wipes this thread's tables, whatever key they are for. It costs next to nothing if they are empty.
  static void forget_all();

  // The table for this record, or null while filling one would not pay.
  const kernels::CounterCache* find(const kernels::Kernel& kernel, const kernels::AesKey& key,
                                    uint64_t generation, uint64_t number, const kernels::Block& j0,
                                    size_t size) {
    const Identity identity{generation, number >> 8};
    return identity == held_ ? &cache_ : miss(kernel, key, identity, j0, size);
  }

 private:
  // Records that differ only in their number's last byte have the same IV bytes 0, 5 and 10.
  struct Identity {
    uint64_t generation = 0;
    uint64_t group = 0;
    bool operator==(const Identity&) const = default;
  };

  const kernels::CounterCache* miss(const kernels::Kernel& kernel, const kernels::AesKey& key,
                                    Identity identity, const kernels::Block& j0, size_t size);
  void clear();

  kernels::CounterCache cache_{};
  Identity held_;
  Identity wanted_;
  size_t wanted_bytes_ = 0;  // of the latest misses, all of which were for `wanted_`
};

// One for each direction, so that a tunnel's two keys do not evict each other. They have no destructor, so a
// cipher that outlives its thread's other objects can still look at them.
inline constinit thread_local CounterTable sealing_table;
inline constinit thread_local CounterTable opening_table;

}  // namespace gcmcrypt::cipher
