#include "daemon/probe.h"

#include <list>

#include "base/text.h"
#include "net/dialer.h"
#include "net/pump.h"

namespace gcmcrypt::daemon {
namespace {

using tunnel::AbortReason;

// How long the other end has to close in its turn, which spares it an abort in its log.
constexpr net::Duration kClosingGrace{500};

// One server, relay or target.
class Attempt {
 public:
  enum class Kind { kServer, kRelay, kTarget };

  Attempt(net::Scheduler& scheduler, const Tunnel& tunnel, Kind kind, const net::Endpoint& endpoint,
          net::Task on_end)
      : scheduler_(scheduler),
        tunnel_(tunnel),
        kind_(kind),
        endpoint_(endpoint),
        on_end_(std::move(on_end)),
        timer_(scheduler.loop(), [this] { on_time(); }) {
    dial();
  }

  bool answered() const { return answered_; }
  std::string line() const {
    constexpr std::array<const char*, 3> kNames = {"server", "relay", "target"};
    return printable(tunnel_.config.name) + ": " + kNames[static_cast<size_t>(kind_)] + " " +
           endpoint_.text() + ": " + verdict_ + "\n";
  }

 private:
  void dial() {
    start_ = scheduler_.loop().now();
    dialer_.emplace(scheduler_.loop(), std::make_shared<net::Destination>(endpoint_), net::Carries::kRecords,
                    tunnel_.config.timeouts.connect, std::bind_front(&Attempt::on_dialed, this));
  }

  void on_dialed(std::unique_ptr<net::Socket> socket, const std::string& error) {
    if (!socket) return fail(error);
    if (kind_ == Kind::kTarget) {
      succeed("");
      return end();
    }
    pump_ = &pumps_.emplace_back(scheduler_, [this] { on_progress(); });
    if (kind_ == Kind::kServer) pump_->open(silent_application(), {});
    tunnel::Offer offer{{tunnel_.credentials, tunnel_.config.timeouts, tunnel_.config.post_quantum}};
    offer.terms.reverse = offer.terms.standby = offer.spare = kind_ == Kind::kRelay;
    if (!tunnel_.servers.empty()) offer.server = tunnel_.servers[pumps_.size() - 1];
    pump_->connect(std::move(socket), offer);
    timer_.fire_after(tunnel_.config.timeouts.handshake + tunnel_.config.timeouts.connect);
    on_progress();
  }

  // It ends at once, and reads nothing.
  std::unique_ptr<net::Socket> silent_application() {
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) != 0)
      throw system_error("cannot make a socket");
    application_ = Descriptor(pair[0]);
    shutdown(pair[0], SHUT_WR);
    return std::make_unique<net::Socket>(scheduler_.loop(), Descriptor(pair[1]));
  }

  void on_progress() {
    if (pump_ == nullptr) return;
    const tunnel::Flow& flow = pump_->flow();
    if (!answered_ && (flow.is_ready() || flow.is_spare() || flow.wants_target())) {
      succeed(flow.link()->features().hybrid ? ", post-quantum" : ", not post-quantum");
      timer_.fire_after(kClosingGrace);
      // Any other reason would make the relay pass over the real agent, which has the same key.
      if (kind_ == Kind::kRelay) pump_->decline();
    }
    if (answered_) {
      if (flow.is_finished()) end();
    } else if (flow.has_failed()) {
      pump_ = nullptr;
      const bool has_other_keys = pumps_.size() < tunnel_.servers.size();
      flow.outcome().cause == tunnel::Cause::kRefused&& has_other_keys ? dial()
                                                                       : fail(describe(flow.outcome()));
    }
  }

  void on_time() {
    if (pump_ == nullptr) return;
    pump_->abort(AbortReason::kShuttingDown);
    answered_ ? end() : fail("no answer in time");
  }

  void succeed(const std::string& detail) {
    answered_ = true;
    verdict_ = "ok" + detail + " (" + std::to_string((scheduler_.loop().now() - start_).count()) + " ms)";
  }

  void fail(const std::string& cause) {
    verdict_ = "FAILED: " + cause;
    end();
  }

  void end() {
    pump_ = nullptr;
    on_end_();
  }

  net::Scheduler& scheduler_;
  const Tunnel& tunnel_;
  Kind kind_;
  net::Endpoint endpoint_;
  net::Task on_end_;
  net::Timer timer_;
  net::Time start_{};
  std::optional<net::Dialer> dialer_;
  Descriptor application_;
  std::list<net::Pump> pumps_;  // one for each of the server's keys so far
  net::Pump* pump_ = nullptr;   // the one that is under way
  bool answered_ = false;
  std::string verdict_;
};

}  // namespace

bool probe(const Settings& settings, const std::optional<std::string>& name,
           const std::function<void(std::string_view)>& print) {
  using enum Attempt::Kind;
  net::Loop loop;
  net::Scheduler scheduler(loop);
  std::list<Attempt> attempts;
  size_t ended = 0;
  const auto on_end = [&] {
    if (++ended == attempts.size()) loop.stop();
  };
  bool found = false;
  for (const Tunnel& tunnel : settings.tunnels) {
    const TunnelConfig& config = tunnel.config;
    if (name && config.name != *name) continue;
    found = true;
    if (config.mode == TunnelMode::kRelay) print(printable(config.name) + ": a relay dials nothing\n");
    for (const auto& relay : config.relays) attempts.emplace_back(scheduler, tunnel, kRelay, relay, on_end);
    for (const auto& endpoint : config.connect)
      attempts.emplace_back(scheduler, tunnel, config.has_target() ? kTarget : kServer, endpoint, on_end);
  }
  if (!found) throw Error(Failure::kUsage, "there is no tunnel \"" + printable(name.value_or("")) + "\"");
  if (!attempts.empty()) loop.run();
  for (const Attempt& attempt : attempts) print(attempt.line());
  return std::ranges::all_of(attempts, &Attempt::answered);
}

}  // namespace gcmcrypt::daemon
