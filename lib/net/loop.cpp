#include "net/loop.h"

#include <uv.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/error.h"
#include "base/random.h"

namespace gcmcrypt::net {

struct HandleState {
  union {
    uv_handle_t any;
    uv_timer_t timer;
    uv_poll_t poll;
    uv_idle_t idle;
    uv_signal_t signal;
    uv_async_t async;
  };
  Loop* loop = nullptr;
  Task task;
  std::function<void(Readiness)> on_ready;
  int descriptor = -1;
  Readiness wanted;
  Readiness polled;  // which may be more
};

namespace {

void check(int status, const char* what) {
  if (status < 0) throw system_error(what, -status);
}

template <class UvHandle>
HandleState& state_of(UvHandle* handle) {
  return *static_cast<HandleState*>(handle->data);
}

template <class UvHandle>
void run_task(UvHandle* handle) {
  HandleState& state = state_of(handle);
  state.loop->call(state.task);
}

template <class Init>
Handle make_handle(Loop& loop, Task task, Init init) {
  auto state = std::make_unique<HandleState>();
  check(init(*state), "cannot watch for events");
  state->any.data = state.get();
  state->loop = &loop;
  state->task = std::move(task);
  return Handle(state.release());
}

uint64_t milliseconds(Duration duration) {
  return static_cast<uint64_t>(std::max(duration, Duration{}).count());
}

Duration read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return Duration(time.tv_sec * 1000 + time.tv_nsec / 1'000'000);
}

// All threads get the same answer, which the time between the two readings must not disturb.
Duration time_asleep() {
  constexpr Duration kNoise{100};
  static std::atomic<Duration> known;
  const Duration since_boot = read_clock(CLOCK_BOOTTIME);
  const Duration asleep = since_boot - read_clock(CLOCK_MONOTONIC);
  if (asleep > known.load() + kNoise) known = asleep;
  return known;
}

void report(HandleState& state, Readiness ready) {
  // A copy, since the handle may go to another poller meanwhile.
  state.loop->call([&] { std::function(state.on_ready)(ready); });
}

void on_poll(uv_poll_t* poll, int status, int events);

void poll_for(HandleState& state, Readiness wanted) {
  state.wanted = wanted;
  if (std::exchange(state.polled, wanted) == wanted) return;
  const int events = (wanted.read ? UV_READABLE : 0) | (wanted.write ? UV_WRITABLE : 0);
  if (state.any.type == UV_POLL) {
    uv_poll_start(&state.poll, events, on_poll);
  } else if (events == 0) {
    uv_idle_stop(&state.idle);
  } else {
    uv_idle_start(&state.idle, [](uv_idle_t* idle) { report(state_of(idle), state_of(idle).wanted); });
  }
}

void on_poll(uv_poll_t* poll, int status, int events) {
  HandleState& state = state_of(poll);
  const Readiness wanted = state.wanted;
  poll_for(state, status < 0 ? Readiness() : wanted);  // after an error, libuv has stopped the handle
  Readiness ready{wanted.read && (events & UV_READABLE) != 0, (events & UV_WRITABLE) != 0};
  // An error or a bare hang-up, which some versions call UV_DISCONNECT. The next read or write will tell.
  if (status < 0 || (events & (UV_READABLE | UV_WRITABLE)) == 0) ready = {true, true};
  if (wanted != Readiness() && ready != Readiness()) report(state, ready);
}

}  // namespace

void HandleCloser::operator()(HandleState* state) const {
  uv_close(&state->any, [](uv_handle_t* handle) { delete &state_of(handle); });
}

Loop::Loop() : loop_(std::make_unique<uv_loop_t>()) {
  check(uv_loop_init(get()), "cannot start an event loop");
}

Loop::~Loop() {
  destroy_disposed();
  kept_polls_ = {};
  // The first turn may only clear a stop() that came too late for run().
  for (int turn = 0; turn < 2; ++turn) uv_run(get(), UV_RUN_NOWAIT);
  uv_loop_close(get());
}

void Loop::run() {
  uv_run(get(), UV_RUN_DEFAULT);
  destroy_disposed();
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void Loop::dispose(std::unique_ptr<Disposable> object) noexcept {
  if (!object) return;
  object->next_disposed = disposed_;
  disposed_ = object.release();
}

void Loop::destroy_disposed() noexcept {
  while (disposed_ != nullptr) delete std::exchange(disposed_, disposed_->next_disposed);
}

void Loop::handle_exception() noexcept {
  if (!handler_) {
    if (!failure_) failure_ = std::current_exception();
    return stop();
  }
  try {
    try {
      throw;
    } catch (const std::exception& error) {
      handler_(error);
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): there may be no memory even to say so
  }
}

void Loop::stop() { uv_stop(get()); }

Time Loop::now() const {
  const Time awake(uv_now(get()));
  if (std::exchange(awake_, awake) != awake) asleep_ = time_asleep();
  return awake + asleep_;
}

Duration jittered(Duration pause) {
  uint8_t share = 0;
  fill_random({&share, 1});
  return pause / 2 + pause * share / 512;
}

Timer::Timer(Loop& loop, Task on_time)
    : handle_(make_handle(loop, std::move(on_time),
                          [&](HandleState& s) { return uv_timer_init(loop.get(), &s.timer); })) {}

void Timer::fire_after(Duration delay) { uv_timer_start(&handle_->timer, run_task, milliseconds(delay), 0); }

void Timer::fire_every(Duration interval) {
  uv_timer_start(&handle_->timer, run_task, milliseconds(interval), milliseconds(interval));
}

void Timer::stop() { uv_timer_stop(&handle_->timer); }

Repeater::Repeater(Loop& loop, Task task)
    : handle_(make_handle(loop, std::move(task),
                          [&](HandleState& s) { return uv_idle_init(loop.get(), &s.idle); })) {}

void Repeater::set(bool on) {
  if (on) {
    uv_idle_start(&handle_->idle, run_task);
  } else {
    uv_idle_stop(&handle_->idle);
  }
}

Poller::Poller(Loop& loop, int descriptor, std::function<void(Readiness)> on_ready, Kind kind) : kind_(kind) {
  // Whatever its kind: to close the kept handle later would stop this one's events.
  if (Handle& kept = loop.kept_poll(descriptor); kept && kept->descriptor == descriptor)
    handle_ = std::move(kept);
  if (!handle_ || kind != Kind::kNonBlockingSocket) {
    handle_ = make_handle(loop, {}, [&](HandleState& state) {
      const int status = uv_poll_init(loop.get(), &state.poll, descriptor);
      // epoll refuses what never has to be waited for.
      return status == UV_EPERM ? uv_idle_init(loop.get(), &state.idle) : status;
    });
  }
  handle_->descriptor = descriptor;
  handle_->on_ready = std::move(on_ready);
}

Poller::~Poller() {
  if (kind_ != Kind::kNonBlockingSocket || handle_->any.type != UV_POLL) return;
  watch({});
  Handle& kept = handle_->loop->kept_poll(handle_->descriptor);
  kept = std::move(handle_);
}

void Poller::watch(Readiness wanted) { poll_for(*handle_, wanted); }

void Poller::watch_lazily(Readiness wanted) {
  if (handle_->polled != Readiness{.read = true, .write = wanted.write}) return watch(wanted);
  handle_->wanted = wanted;
}

SignalWatcher::SignalWatcher(Loop& loop, int signal, Task on_signal)
    : handle_(make_handle(loop, std::move(on_signal),
                          [&](HandleState& s) { return uv_signal_init(loop.get(), &s.signal); })) {
  check(uv_signal_start(
            &handle_->signal, [](uv_signal_t* handle, int) { run_task(handle); }, signal),
        "cannot catch a signal");
}

Mailbox::Mailbox(Loop& loop)
    : handle_(make_handle(
          loop, [this] { run_tasks(); },
          [&](HandleState& state) { return uv_async_init(loop.get(), &state.async, run_task); })) {}

void Mailbox::post(Task task) {
  {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
    if (is_running_) return;
  }
  uv_async_send(&handle_->async);
}

// What the first round of tasks posts here needs no wake-up. Anything later waits for the next poll.
void Mailbox::run_tasks() {
  for (const bool is_first : {true, false}) {
    std::vector<Task> tasks;
    {
      const std::lock_guard lock(mutex_);
      tasks.swap(tasks_);
      is_running_ = is_first;
    }
    for (const Task& task : tasks) handle_->loop->call(task);
  }
}

}  // namespace gcmcrypt::net
