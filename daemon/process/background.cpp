#include "daemon/process/background.h"

#include <thread>

namespace gcmcrypt::daemon {

// The way back to the loop, for as long as there is one.
struct Background::Outlet {
  // The loop waits for this, so it is worth trying until there is memory again.
  void post(const net::Task& task) {
    while (true) {
      try {
        const std::lock_guard lock(mutex);
        if (mailbox != nullptr) mailbox->post(task);
        return;
      } catch (const std::bad_alloc&) {
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
      }
    }
  }

  std::mutex mutex;
  net::Mailbox* mailbox = nullptr;
};

Background::Background(net::Loop& loop) : mailbox_(loop), outlet_(std::make_shared<Outlet>()) {
  outlet_->mailbox = &mailbox_;
}

Background::~Background() {
  const std::lock_guard lock(outlet_->mutex);
  outlet_->mailbox = nullptr;
}

void Background::start(const net::Task& work, const net::Task& done) {
  const auto both = [work, done, outlet = outlet_] {
    work();
    outlet->post(done);
  };
  try {
    std::thread(both).detach();
  } catch (const std::system_error&) {
    // A daemon that is out of threads must still be able to revoke.
    both();
  }
}

}  // namespace gcmcrypt::daemon
