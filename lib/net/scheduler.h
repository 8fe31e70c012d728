// What the pumps of one loop share: its buffers, and its time.
//
// A connection with little to move is served as soon as it is ready. Bulk streams queue, and the loop polls
// again after each one's turn, so a small request never waits for more than one turn.
#pragma once

#include "net/loop.h"
#include "tunnel/buffers.h"

namespace gcmcrypt::net {

// It must outlive its pumps, also those that the loop has yet to destroy.
class Scheduler {
 public:
  struct Client {
    // Moves at most `size` bytes each way.
    virtual void take_turn(size_t size) = 0;

    // Its place in the scheduler's queue, which thus needs no memory.
    Client* previous = nullptr;
    Client* next = nullptr;
    bool is_queued = false;

   protected:
    ~Client() = default;
  };

  explicit Scheduler(Loop& loop);

  Loop& loop() const { return loop_; }
  tunnel::ThreadMemory& memory() { return memory_; }

  // For Pump. None of these throws.
  void join() { ++clients_; }
  void leave(Client& client);
  // Does nothing for one that is in the queue.
  void enqueue(Client& client);
  // Whether the queue is so long that its members should stop polling until their turn.
  bool is_crowded() const;
  // A small request was served outside the queue, so turns should be short for a while.
  void note_light_work() { last_light_work_ = loop_.now(); }
  // After memory may have been taken or freed. What a burst has left goes back to the system soon after.
  void note_memory();

 private:
  void dequeue(Client& client);
  void run_turn();
  size_t memory_held() const;
  void return_memory();

  Loop& loop_;
  tunnel::ThreadMemory memory_;
  Client* first_ = nullptr;
  Client* last_ = nullptr;
  size_t queued_ = 0;
  size_t clients_ = 0;
  Time last_light_work_ = Time::min();
  Repeater turns_;
  size_t most_held_ = 0;  // since memory was last returned
  bool is_returning_memory_ = false;
  Timer memory_timer_;
};

}  // namespace gcmcrypt::net
