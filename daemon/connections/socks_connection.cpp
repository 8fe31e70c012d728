#include "daemon/connections/socks_connection.h"

namespace gcmcrypt::daemon {
namespace {

namespace socks = net::socks;
using tunnel::AbortReason;
using tunnel::Cause;

// While it waits for a spare, its agent may go offline, and a reload may take its name away.
constexpr net::Duration kSecondLook{250};

// A socket that has carried no data yet always has room for it.
void say(tunnel::Stream& application, ByteView bytes) { application.write({&bytes, 1}); }

socks::Reply reply_for(const tunnel::Outcome& outcome) {
  if (outcome.is_peers(AbortReason::kPortRefused)) return socks::kNotAllowed;
  if (outcome.is_peers(AbortReason::kTargetUnreachable)) return socks::kConnectionRefused;
  return outcome.cause == Cause::kSilence ? socks::kTimeExpired : socks::kGeneralFailure;
}

}  // namespace

// At a limit, the oldest connection whose request is incomplete gives way to this one.
SocksConnection::SocksConnection(Host& host, Arrival& arrival, std::unique_ptr<net::PolledStream> application)
    : RelayConnection(host, arrival) {
  const auto displace = [&](size_t most) {
    const std::optional<ConnectionId> oldest = state().socks_requests.take_oldest_over(most);
    if (oldest) host_.post(*oldest, &Connection::evict);
    return oldest.has_value();
  };
  displace(config().max_handshakes - 1);
  take_place([&] { return displace(0); });
  await_request(std::move(application));
}

SocksConnection::SocksConnection(Host& host, Arrival& arrival, Inherited& inherited)
    : RelayConnection(host, arrival), received_(inherited.saved.socks_request) {
  if (request_.is_whole()) {
    inherit(inherited);
    if (!flow().is_ready()) reply_at_verdict();
  } else {
    take_place([] { return true; });
    await_request(std::make_unique<net::Socket>(loop(), std::move(inherited.pump.application)));
  }
}

std::optional<SavedConnection> SocksConnection::save() {
  std::optional<SavedConnection> saved = RelayConnection::save();
  saved->kind = SavedConnection::Kind::kSocks;
  saved->socks_request = received_;
  if (caller_) saved->application = caller_->number();
  return saved;
}

void SocksConnection::await_request(std::unique_ptr<net::PolledStream> application) {
  caller_ = std::move(application);
  caller_->watch({.read = true}, *this);
  timer_.fire_after(config().timeouts.handshake);
  state().socks_requests.add(id());
}

void SocksConnection::on_ready(net::PolledStream&, net::Readiness) {
  act([this] { read_request(); });
}

void SocksConnection::read_request() {
  while (request_.wanted != 0) {
    std::array<uint8_t, net::kLongestSocksRead> buffer;
    const MutableBytes room = MutableBytes(buffer).first(request_.wanted);
    const tunnel::Transfer got = caller_->read({&room, 1});
    if (got.end || got.error != 0)
      return pump_.drop({received_.empty() ? Cause::kHealthCheck : Cause::kHandshakeCut});
    if (got.size == 0) return;
    append(received_, room.first(got.size));
    request_ = net::parse_socks_request(received_);
    if (!request_.answer.empty()) say(*caller_, request_.answer);
  }
  if (!request_.is_whole()) {
    if (!request_.answer.empty()) caller_->mark_whole();
    return pump_.drop({.cause = Cause::kSocksRefused, .detail = std::string(request_.refusal)});
  }
  timer_.stop();
  state().socks_requests.remove(id().serial);
  reply_at_verdict();
  open(std::move(caller_), request_.port);
}

void SocksConnection::reply_at_verdict() {
  pump_.on_verdict([this](tunnel::Stream& application, bool is_ready) {
    const socks::Reply reply = is_ready ? socks::kSucceeded : refusal_.value_or(reply_for(flow().outcome()));
    say(application, net::socks_reply(reply));
    if (!is_ready) application.mark_whole();
  });
}

void SocksConnection::on_time() {
  if (!caller_) {
    if (search_ && state().spare_pool.stop_waiting(id().serial)) seek();
    return;
  }
  // If this process was the one that stalled, the request is waiting.
  read_request();
  if (caller_) pump_.drop({Cause::kHandshakeTimeout});
}

void SocksConnection::evict() {
  if (caller_) read_request();
  if (caller_) pump_.drop({Cause::kEvicted});
}

void SocksConnection::follow() {
  if (!caller_) return RelayConnection::follow();
  if (flow().has_failed()) caller_->close();
}

void SocksConnection::seek() {
  const std::set<keys::PublicKey> named = tunnel_->devices.find(request_.host);
  if (named.size() != 1)
    return turn_away(socks::kHostUnreachable,
                     named.empty() ? "no peer has that name" : "several peers have that name");
  const PeerId agent = PeerId::of_caller(*named.begin(), {});
  if (!state().presence.is_online(agent))
    return turn_away(socks::kNetworkUnreachable, "that peer is offline");
  std::optional<Spare> spare = state().spare_pool.claim(agent, id(), SparePool::Wait::kToOpen);
  if (!spare) timer_.fire_after(kSecondLook);
  await_spare(std::move(spare));
}

void SocksConnection::turn_away(socks::Reply reply, std::string cause) {
  refusal_ = reply;
  pump_.drop({.cause = Cause::kSocksRefused, .detail = std::move(cause)});
}

std::string SocksConnection::route() const {
  return address_.text() +
         (request_.is_whole() ? " to " + request_.host + ":" + std::to_string(request_.port) : "");
}

}  // namespace gcmcrypt::daemon
