// libuv's loop and handles as types that clean up after themselves. A handle belongs to its loop's
// thread, goes before the loop does, and may be destroyed from within its own callback.
// No exception unwinds through libuv: the loop catches what any callback throws.
#pragma once

#include <algorithm>
#include <array>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>

#include "tunnel/stream.h"
#include "tunnel/timing.h"

struct uv_loop_s;

namespace gcmcrypt::net {

using tunnel::Duration;
using tunnel::Readiness;
using tunnel::Time;
using Task = std::function<void()>;

// From a half to the whole of it, so that those who failed together do not return together.
Duration jittered(Duration pause);

// A pause between tries, which doubles each time.
struct BackOff {
  void lengthen(Time now, Duration shortest, Duration longest) {
    pause = std::clamp(2 * pause, shortest, longest);
    until = now + jittered(pause);
  }

  Duration pause = {};  // zero before the first
  Time until = {};
};

// What can be handed to Loop::dispose().
struct Disposable {
  virtual ~Disposable() = default;

  Disposable* next_disposed = nullptr;  // the loop's list, which thus needs no memory
};

// A handle's memory must last until libuv has closed it, which is after its owner has gone.
struct HandleState;
struct HandleCloser {
  void operator()(HandleState* state) const;
};
using Handle = std::unique_ptr<HandleState, HandleCloser>;

class Loop {
 public:
  Loop();
  ~Loop();

  // Returns after stop(), or when no handle waits for anything.
  void run();
  void stop();
  // As of the start of this turn of the loop. It runs on while the machine sleeps, though timers do not.
  Time now() const;
  uv_loop_s* get() const { return loop_.get(); }

  // `handler` is told what a callback has thrown, and the loop goes on, even if the handler throws too.
  // Without one, the loop stops and run() throws it.
  void on_exception(std::function<void(const std::exception&)> handler) { handler_ = std::move(handler); }
  // Destroys `object` once the running callback has returned; outside one, after the next, or with the loop.
  void dispose(std::unique_ptr<Disposable> object) noexcept;
  // For handles, each of whose callbacks goes through it: it catches, and then destroys what was disposed of.
  template <class Callback>
  void call(const Callback& callback) noexcept {
    try {
      callback();
    } catch (...) {
      handle_exception();
    }
    if (disposed_ != nullptr) destroy_disposed();
  }

 private:
  void handle_exception() noexcept;
  void destroy_disposed() noexcept;

  // A poll handle costs libuv three system calls to make, and is tied only to its descriptor's number. So a
  // socket's is kept, stopped, for the next socket that gets that number.
  friend class Poller;
  Handle& kept_poll(int descriptor) {
    return kept_polls_[static_cast<size_t>(descriptor) % kept_polls_.size()];
  }
  std::array<Handle, 256> kept_polls_;

  std::unique_ptr<uv_loop_s> loop_;
  std::function<void(const std::exception&)> handler_;
  std::exception_ptr failure_;
  Disposable* disposed_ = nullptr;
  mutable Time awake_{};
  mutable Duration asleep_{};  // as of then
};

class Timer {
 public:
  Timer(Loop& loop, Task on_time);

  // Each replaces the last.
  void fire_after(Duration delay);
  void fire_every(Duration interval);
  void stop();

 private:
  Handle handle_;
};

// While it is on, runs its task once in each turn of the loop, which then never sleeps.
class Repeater {
 public:
  Repeater(Loop& loop, Task task);

  void set(bool on);

 private:
  Handle handle_;
};

// Tells when a descriptor is ready, and makes it non-blocking. Destroy it before closing the descriptor.
//
// We do the reads and writes ourselves. libuv's streams report a reset as a clean end, accept and drop
// connections when descriptors run out, and cannot read into several buffers at once.
class Poller {
 public:
  enum class Kind { kAny, kNonBlockingSocket };

  // An error on the descriptor counts as ready for everything; so, always, does a regular file.
  Poller(Loop& loop, int descriptor, std::function<void(Readiness)> on_ready, Kind kind = Kind::kAny);
  ~Poller();

  void watch(Readiness wanted);
  // The same, where a pause in reading may well end before anything arrives. Until something does, the system
  // is not told of the pause, and the loop stays alive.
  void watch_lazily(Readiness wanted);

 private:
  Handle handle_;
  Kind kind_;
};

class SignalWatcher {
 public:
  SignalWatcher(Loop& loop, int signal, Task on_signal);

 private:
  Handle handle_;
};

// Runs tasks from any thread on the loop's, in order.
class Mailbox {
 public:
  explicit Mailbox(Loop& loop);

  void post(Task task);

 private:
  void run_tasks();

  std::mutex mutex_;
  std::vector<Task> tasks_;
  bool is_running_ = false;  // and will look again
  Handle handle_;
};

}  // namespace gcmcrypt::net
