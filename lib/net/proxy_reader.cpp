#include "net/proxy_reader.h"

#include "base/error.h"

namespace gcmcrypt::net {

using tunnel::Cause;

ProxyReader::ProxyReader(Loop& loop, std::unique_ptr<PolledStream> socket, ByteView received,
                         Duration timeout, Done done)
    : socket_(std::move(socket)),
      received_(received.begin(), received.end()),
      done_(std::move(done)),
      timer_(loop, [this] { on_time(); }) {
  socket_->watch({.read = true}, *this);
  timer_.fire_after(timeout);
}

std::optional<ProxyReader::Result> ProxyReader::read() try {
  std::array<uint8_t, kMaxProxyHeader> buffer;
  const MutableBytes room(buffer);
  const tunnel::Transfer got = socket_->read({&room, 1});
  if (got.end || got.error != 0)
    return Result{.failure = {received_.empty() ? Cause::kHealthCheck : Cause::kHandshakeCut}};
  append(received_, room.first(got.size));
  const auto header = parse_proxy_header(received_);
  if (!header) return std::nullopt;
  const ByteView rest = ByteView(received_).subspan(header->size);
  socket_->watch({}, *this);
  return Result{std::move(socket_), header->origin, Bytes(rest.begin(), rest.end())};
} catch (const Error& error) {
  return Result{.failure = {.cause = Cause::kNotATunnel, .detail = error.what()}};
} catch (const std::bad_alloc&) {
  return Result{.failure = {Cause::kInternalError}};
}

void ProxyReader::on_ready(PolledStream&, Readiness) {
  if (auto result = read()) std::exchange(done_, {})(std::move(*result));
}

// If this process was the one that stalled, the header is waiting.
void ProxyReader::on_time() {
  auto result = read();
  std::exchange(done_, {})(result ? std::move(*result) : Result{.failure = {Cause::kHandshakeTimeout}});
}

}  // namespace gcmcrypt::net
