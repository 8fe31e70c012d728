#include "daemon/probe.h"

#include <list>

#include "base/text.h"
#include "daemon/peers/roster.h"

namespace gcmcrypt::daemon {
namespace {

using tunnel::AbortReason;

// How long the other end has to close cleanly, so that it does not log an abort.
constexpr net::Duration kClosingGrace{500};

// One server, relay or target.
class Attempt {
 public:
  enum class Kind { kServer, kRelay, kTarget };

  Attempt(net::Scheduler& scheduler, const Tunnel& tunnel, Kind kind, const net::Endpoint& endpoint,
          net::Task on_end)
      : transport_(scheduler.loop()),
        tunnel_(tunnel),
        kind_(kind),
        endpoint_(endpoint),
        on_end_(std::move(on_end)),
        timer_(scheduler.loop(), [this] { on_time(); }),
        pump_(scheduler, [this] { on_progress(); }) {
    auto destination = std::make_shared<net::Destination>(endpoint);
    if (kind == Kind::kTarget) {
      dialer_.emplace(transport_, destination, net::Carries::kRecords, tunnel.config.timeouts.connect,
                      [this](std::unique_ptr<net::PolledStream> target, const std::string& error) {
                        if (target) succeed("");
                        target ? end() : fail(error);
                      });
      return;
    }
    if (kind == Kind::kServer) pump_.open(silent_application(), {});
    net::Connector::Plan plan{destination, terms_of(tunnel), tunnel.current_servers()};
    plan.terms.reuse = false;
    plan.proxy = tunnel.proxy;
    plan.spare = kind == Kind::kRelay;
    connector_.emplace(scheduler, transport_, std::move(plan), std::bind_front(&Attempt::on_connected, this));
  }

  bool answered() const { return answered_; }
  std::string line() const {
    constexpr std::array<const char*, 3> kNames = {"server", "relay", "target"};
    return printable(tunnel_.config.name) + ": " + kNames[static_cast<size_t>(kind_)] + " " +
           endpoint_.text() + ": " + verdict_ + "\n";
  }

 private:
  void on_connected(net::Pump* holder, const tunnel::Outcome& failure) {
    if (holder == nullptr)
      return fail(failure.cause == tunnel::Cause::kUnreachable ? failure.detail : describe(failure));
    const std::string_view refusal = tunnel_.refusal(holder->flow().link()->parties(), connector_->address());
    if (!refusal.empty()) return fail(std::string(refusal));
    timer_.fire_after(tunnel_.config.timeouts.handshake + tunnel_.config.timeouts.connect);
    pump_.take_link(*holder, tunnel::Retry::kNo);
    on_progress();
  }

  // It ends at once, and reads nothing.
  std::unique_ptr<net::Socket> silent_application() {
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) != 0)
      throw system_error("cannot make a socket");
    application_ = Descriptor(pair[0]);
    shutdown(pair[0], SHUT_WR);
    return std::make_unique<net::Socket>(transport_.loop(), Descriptor(pair[1]));
  }

  void on_progress() {
    if (!on_end_) return;
    const tunnel::Flow& flow = pump_.flow();
    if (!answered_ && (flow.is_ready() || flow.is_spare() || flow.wants_target())) {
      succeed(flow.link()->features().hybrid ? ", post-quantum" : ", not post-quantum");
      timer_.fire_after(kClosingGrace);
      // Any other reason would make the relay pass over the real agent, which has the same key.
      if (kind_ == Kind::kRelay) pump_.decline();
    }
    if (answered_) {
      if (flow.is_finished()) end();
    } else if (flow.has_failed()) {
      fail(describe(flow.outcome()));
    }
  }

  void on_time() {
    pump_.abort(AbortReason::kShuttingDown);
    answered_ ? end() : fail("no answer in time");
  }

  void succeed(const std::string& detail) {
    answered_ = true;
    verdict_ = "ok" + detail + " (" + std::to_string((transport_.loop().now() - start_).count()) + " ms)";
  }

  void fail(const std::string& cause) {
    verdict_ = "FAILED: " + cause;
    end();
  }

  void end() {
    timer_.stop();
    std::exchange(on_end_, {})();
  }

  net::Transport transport_;
  const Tunnel& tunnel_;
  Kind kind_;
  net::Endpoint endpoint_;
  net::Task on_end_;  // until it has ended
  net::Timer timer_;
  net::Time start_ = transport_.loop().now();
  Descriptor application_;
  net::Pump pump_;
  std::optional<net::Dialer> dialer_;
  std::optional<net::Connector> connector_;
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
    for (const auto& [port, targets] : config.ports) {
      for (const auto& target : targets) attempts.emplace_back(scheduler, tunnel, kTarget, target, on_end);
    }
    for (const auto& endpoint : config.connect) {
      if (endpoint.is_udp) {
        print(printable(config.name) + ": target " + endpoint.text() +
              ": not tried, since UDP has no handshake\n");
      } else {
        attempts.emplace_back(scheduler, tunnel, config.has_target() ? kTarget : kServer, endpoint, on_end);
      }
    }
  }
  if (!found) throw Error(Failure::kUsage, "there is no tunnel \"" + printable(name.value_or("")) + "\"");
  if (!attempts.empty()) loop.run();
  for (const Attempt& attempt : attempts) print(attempt.line());
  return std::ranges::all_of(attempts, &Attempt::answered);
}

}  // namespace gcmcrypt::daemon
