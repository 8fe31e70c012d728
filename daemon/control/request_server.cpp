#include "daemon/control/request_server.h"

#include <algorithm>

#include "base/error.h"
#include "daemon/log.h"

namespace gcmcrypt::daemon {
namespace {

constexpr size_t kMostExchanges = 32;
// For sending the request, and again for each part of the answer.
constexpr net::Duration kPatience = std::chrono::seconds(5);

}  // namespace

class RequestServer::Exchange final : public std::enable_shared_from_this<Exchange>,
                                      net::PolledStream::Watcher {
 public:
  enum class Phase { kReading, kWaiting, kWriting, kClosing };

  Exchange(RequestServer& server, Descriptor socket)
      : server_(server),
        socket_(server.loop_, std::move(socket)),
        timer_(server.loop_, [this] { on_time(); }) {}

  Phase phase() const { return phase_; }
  Unanswered request() const { return {socket_.number(), request_}; }

  void start(std::string_view received) {
    timer_.fire_after(kPatience);
    socket_.watch({.read = true}, *this);
    if (!received.empty()) consider(received.substr(0, kMaxRequestSize));
  }

  Caller wait() {
    phase_ = Phase::kWaiting;
    return Caller(weak_from_this());
  }

  // What fits is sent at once, since the program may be about to end.
  void answer(Pieces text) {
    phase_ = Phase::kWriting;
    answer_ = std::move(text);
    send();
  }

 private:
  void on_ready(net::PolledStream&, net::Readiness) override {
    const auto keep_alive = shared_from_this();
    phase_ == Phase::kWriting ? send() : receive();
  }

  // The daemon itself may have been stopped, so what is waiting counts.
  void on_time() {
    const auto keep_alive = shared_from_this();
    const Phase before = phase_;
    if (phase_ == Phase::kReading) receive();
    if (phase_ == before && phase_ != Phase::kWaiting) finish();
  }

  // After the answer, input is discarded until its end: closing on unread input would destroy the answer.
  void receive() {
    std::array<uint8_t, kMaxRequestSize> buffer;
    const size_t held = phase_ == Phase::kReading ? request_.size() : 0;
    const MutableBytes room = MutableBytes(buffer).first(kMaxRequestSize - held);
    const tunnel::Transfer got = socket_.read({&room, 1});
    if (got.end || got.error != 0) return finish();
    if (phase_ == Phase::kReading) consider(as_text(room.first(got.size)));
  }

  void consider(std::string_view more) {
    request_ += more;
    if (!server_.respond_(request_, wait())) phase_ = Phase::kReading;
    if (phase_ == Phase::kWaiting) socket_.watch({}, *this);
  }

  void send() {
    timer_.fire_after(kPatience);
    while (!unsent_.empty() || next_piece_ < answer_.size()) {
      if (unsent_.empty()) unsent_ = as_bytes(*answer_[next_piece_++]);
      const tunnel::Transfer done = socket_.write({&unsent_, 1});
      if (done.error != 0) return finish();
      unsent_ = unsent_.subspan(done.size);
      if (!unsent_.empty()) return socket_.watch({.write = true}, *this);
    }
    if (socket_.shut_down() != 0) return finish();
    phase_ = Phase::kClosing;
    socket_.watch({.read = true}, *this);
  }

  void finish() {
    server_.exchanges_.remove_if([self = this](const auto& exchange) { return exchange.get() == self; });
  }

  RequestServer& server_;
  net::Socket socket_;
  net::Timer timer_;
  Phase phase_ = Phase::kReading;
  std::string request_;
  Pieces answer_;
  size_t next_piece_ = 0;
  ByteView unsent_;
};

void RequestServer::Caller::answer(std::string text) const {
  answer(Pieces{std::make_shared<const std::string>(std::move(text))});
}

void RequestServer::Caller::answer(Pieces text) const {
  if (const auto exchange = exchange_.lock()) exchange->answer(std::move(text));
}

int RequestServer::Caller::descriptor() const {
  const auto exchange = exchange_.lock();
  return exchange ? exchange->request().descriptor : -1;
}

RequestServer::RequestServer(net::Loop& loop, Respond respond) : loop_(loop), respond_(std::move(respond)) {}
RequestServer::~RequestServer() = default;

std::shared_ptr<RequestServer::Exchange> RequestServer::add(Descriptor socket) {
  if (exchanges_.size() == kMostExchanges) {
    // One that waits for us goes last.
    const auto idle = std::ranges::find_if(
        exchanges_, [](const auto& exchange) { return exchange->phase() != Exchange::Phase::kWaiting; });
    exchanges_.erase(idle != exchanges_.end() ? idle : exchanges_.begin());
  }
  return exchanges_.emplace_back(std::make_shared<Exchange>(*this, std::move(socket)));
}

void RequestServer::serve(Descriptor socket, std::string_view received) try {
  add(std::move(socket))->start(received);
} catch (const Error& error) {
  log_limited(Level::kError, "requests", error.what());
}

RequestServer::Caller RequestServer::adopt(Descriptor socket) { return add(std::move(socket))->wait(); }

std::vector<RequestServer::Unanswered> RequestServer::unanswered() const {
  std::vector<Unanswered> found;
  for (const auto& exchange : exchanges_) {
    if (exchange->phase() <= Exchange::Phase::kWaiting) found.push_back(exchange->request());
  }
  return found;
}

}  // namespace gcmcrypt::daemon
