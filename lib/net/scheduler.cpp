#include "net/scheduler.h"

#include <malloc.h>
#include <sched.h>

#include <algorithm>

namespace gcmcrypt::net {
namespace {

// Long turns cost fewer system calls, and short ones keep others waiting less.
constexpr size_t kShortTurn = 4 * tunnel::kMaxFrame;
constexpr Duration kShortTurnsLast{50};
// Each poll reports every member that is still watched, and to stop watching one costs two system calls.
constexpr size_t kCrowd = 16;

constexpr size_t kMemoryOfAPump = 2 * kKiB;
constexpr size_t kWorthReturning = 2 * kMiB;
constexpr Duration kMemoryInterval = std::chrono::seconds(2);

}  // namespace

Scheduler::Scheduler(Loop& loop)
    : loop_(loop), turns_(loop, [this] { run_turn(); }), memory_timer_(loop, [this] { return_memory(); }) {}

void Scheduler::leave(Client& client) {
  dequeue(client);
  --clients_;
  note_memory();
}

void Scheduler::enqueue(Client& client) {
  if (client.is_queued) return;
  client.is_queued = true;
  client.previous = last_;
  client.next = nullptr;
  (last_ != nullptr ? last_->next : first_) = &client;
  last_ = &client;
  if (++queued_ == 1) turns_.set(true);
}

void Scheduler::dequeue(Client& client) {
  if (!client.is_queued) return;
  client.is_queued = false;
  (client.previous != nullptr ? client.previous->next : first_) = client.next;
  (client.next != nullptr ? client.next->previous : last_) = client.previous;
  if (--queued_ == 0) turns_.set(false);
}

bool Scheduler::is_crowded() const { return queued_ > kCrowd; }

void Scheduler::run_turn() {
  Client& client = *first_;
  dequeue(client);
  const bool others_wait = loop_.now() < last_light_work_ + kShortTurnsLast;
  client.take_turn(others_wait ? kShortTurn : tunnel::ThreadMemory::kLongestTurn);
  // Where cores are short, a request's next hop would otherwise wait for the end of this thread's time slice.
  if (others_wait) sched_yield();
}

size_t Scheduler::memory_held() const { return memory_.held() + clients_ * kMemoryOfAPump; }

void Scheduler::note_memory() {
  const size_t held = memory_held();
  most_held_ = std::max(most_held_, held);
  if (is_returning_memory_ || most_held_ - held < kWorthReturning) return;
  is_returning_memory_ = true;
  memory_timer_.fire_after(kMemoryInterval);
}

// free() keeps whatever lies below memory that is still in use.
void Scheduler::return_memory() {
  memory_.trim();
  malloc_trim(0);
  most_held_ = memory_held();
  is_returning_memory_ = false;
}

}  // namespace gcmcrypt::net
