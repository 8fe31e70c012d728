#include "cipher/counter_table.h"

#include <atomic>

#include "base/secret.h"

namespace gcmcrypt::cipher {
namespace {

// Filling a table costs about what it saves on this much text. So it is filled only after that much has
// missed in a row, which bounds the loss when keys alternate or records come at random.
constexpr size_t kBreakEvenBytes = 8 * kKiB;

}  // namespace

uint64_t new_generation() {
  static std::atomic<uint64_t> last{0};
  return last.fetch_add(1, std::memory_order_relaxed) + 1;
}

void CounterTable::forget(uint64_t generation) {
  for (CounterTable* table : {&sealing_table, &opening_table}) {
    if (table->held_.generation == generation) table->clear();
  }
}

void CounterTable::forget_all() {
  for (CounterTable* table : {&sealing_table, &opening_table}) {
    if (table->held_ != Identity{}) table->clear();
  }
}

void CounterTable::clear() {
  wipe(&cache_, sizeof cache_);
  held_ = {};
}

const kernels::CounterCache* CounterTable::miss(const kernels::Kernel& kernel, const kernels::AesKey& key,
                                                Identity identity, const kernels::Block& j0, size_t size) {
  if (kernel.fill_counter_cache == nullptr) return nullptr;
  wanted_bytes_ = (identity == wanted_ ? wanted_bytes_ : 0) + size;
  wanted_ = identity;
  if (wanted_bytes_ < kBreakEvenBytes) return nullptr;

  static thread_local struct WipeAtThreadEnd {
    ~WipeAtThreadEnd() { forget_all(); }
  } wipe_at_thread_end;
  kernel.fill_counter_cache(cache_, key, j0);
  held_ = identity;
  wanted_bytes_ = 0;
  return &cache_;
}

}  // namespace gcmcrypt::cipher
