// Keeps slow work, and calls that may never return, off the loop that accepts connections.
#pragma once

#include <future>

#include "net/loop.h"

namespace gcmcrypt::daemon {

class Background {
 public:
  explicit Background(net::Loop& loop);
  // Does not wait: work that is still running is forgotten.
  ~Background();

  // Runs `work` on a thread of its own, so it must own all that it touches. Then, on the loop, gives `done`
  // a future that is ready.
  template <class Work, class Done>
  void run(Work work, Done done) {
    const auto task = std::make_shared<std::packaged_task<decltype(work())()>>(std::move(work));
    start([task] { (*task)(); }, [task, done = std::move(done)] { done(task->get_future()); });
  }

 private:
  struct Outlet;

  void start(const net::Task& work, const net::Task& done);

  net::Mailbox mailbox_;
  std::shared_ptr<Outlet> outlet_;
};

}  // namespace gcmcrypt::daemon
