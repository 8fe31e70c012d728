#include "daemon/control/request_server.h"

#include "base/error.h"
#include "daemon/control/requests.h"
#include "daemon/log.h"

namespace gcmcrypt::daemon {
namespace {

constexpr size_t kMostExchanges = 32;
constexpr net::Duration kPatience = std::chrono::seconds(5);

}  // namespace

class RequestServer::Exchange final : net::PolledStream::Watcher {
 public:
  Exchange(RequestServer& server, Descriptor socket)
      : server_(server),
        socket_(server.loop_, std::move(socket)),
        timer_(server.loop_, [this] { finish(); }) {
    timer_.fire_after(kPatience);
    socket_.watch({.read = true}, *this);
  }

 private:
  void on_ready(net::PolledStream&, net::Readiness) override {
    if (unsent_.empty() && !receive()) return finish();
    if (!unsent_.empty() && !send()) return finish();
    socket_.watch({.read = unsent_.empty(), .write = !unsent_.empty()}, *this);
  }

  // After the answer, input is discarded until its end: closing on unread input would destroy the answer.
  bool receive() {
    std::array<uint8_t, kMaxRequestSize> buffer;
    const MutableBytes room = MutableBytes(buffer).first(kMaxRequestSize - request_.size());
    const tunnel::Transfer got = socket_.read({&room, 1});
    if (got.end || got.error != 0) return false;
    if (!answer_.empty()) return true;
    request_ += as_text(room.first(got.size));
    if (auto answer = server_.respond_(request_)) {
      request_.clear();
      answer_ = std::move(*answer);
      unsent_ = as_bytes(answer_);
    }
    return true;
  }

  bool send() {
    const tunnel::Transfer done = socket_.write({&unsent_, 1});
    unsent_ = unsent_.subspan(done.size);
    return done.error == 0 && (!unsent_.empty() || socket_.shut_down() == 0);
  }

  void finish() {
    server_.exchanges_.remove_if([self = this](const auto& exchange) { return exchange.get() == self; });
  }

  RequestServer& server_;
  net::Socket socket_;
  net::Timer timer_;
  std::string request_;
  std::string answer_;
  ByteView unsent_;
};

RequestServer::RequestServer(net::Loop& loop, Respond respond) : loop_(loop), respond_(std::move(respond)) {}
RequestServer::~RequestServer() = default;

void RequestServer::serve(Descriptor socket) try {
  if (exchanges_.size() == kMostExchanges) exchanges_.pop_front();
  exchanges_.push_back(std::make_unique<Exchange>(*this, std::move(socket)));
} catch (const Error& error) {
  log_limited(Level::kError, "requests", error.what());
}

}  // namespace gcmcrypt::daemon
