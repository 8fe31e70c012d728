// Passing the listeners, the metrics and every connection to the program that replaces this one, through a
// memfd.
//
// The state holds each connection's keys and record counters, so only one program may ever go on from it.
// Whichever does empties the memfd first.
#pragma once

#include "daemon/workers/dispatcher.h"

namespace gcmcrypt::daemon {

// The old program's side, for when the listeners are paused and the dispatcher is quiet.
class Handover {
 public:
  // Stops the workers for as long as it lives, and writes the state. `note` and `descriptors` are the
  // caller's own, and go along.
  Handover(Dispatcher& dispatcher, const Listeners& listeners, std::string note,
           const std::vector<int>& descriptors);
  Handover(const Handover&) = delete;
  Handover& operator=(const Handover&) = delete;
  ~Handover();

  // It stays open across exec, like every descriptor that the state names.
  int descriptor() const { return memory_.number(); }

 private:
  WorkerPool::Freeze freeze_;  // ends only once the state has been emptied
  File memory_;
  std::vector<int> descriptors_;
};

// The new program's side: Listeners::inherit(), the first replace() and apply(), then restore_connections().
class Inheritance {
 public:
  // Reads the state, and empties the memfd. If it throws, the program must exit, which resets each
  // application.
  explicit Inheritance(Descriptor memory);

  const std::string& note() const { return state_.note; }
  SavedState& state() { return state_; }

 private:
  SavedState state_;
};

// Before the loop runs. Takes over the descriptors, and returns how many connections it revoked.
size_t restore_connections(SavedState& state, Dispatcher& dispatcher);

}  // namespace gcmcrypt::daemon
