// A balancer's PROXY header. The input is what comes from the socket.
#include "net/proxy_header.h"
#include "support.h"

namespace gcmcrypt::fuzz {

void check_proxy(ByteView input) {
  std::optional<net::ProxyHeader> header;
  if (failure_of({Failure::kDamaged}, [&] { header = net::parse_proxy_header(input); })) return;
  if (!header) return require(input.size() < net::kMaxProxyHeader, "a header ends within its limit");

  require(header->size <= std::min(input.size(), net::kMaxProxyHeader), "a header is part of the input");
  for (size_t size = 0; size < header->size; ++size)
    require(!net::parse_proxy_header(input.first(size)), "a header may come a byte at a time");
  const auto means_the_same = [&](ByteView bytes) {
    const auto other = net::parse_proxy_header(bytes);
    return other && other->size == bytes.size() && other->origin.body() == header->origin.body();
  };
  require(means_the_same(input.first(header->size)), "what follows a header does not change it");
  require(means_the_same(net::proxy_header(header->origin)), "it can be passed on");
  if (const auto source = net::source_of(header->origin)) require_safe_to_show(source->text());
}

}  // namespace gcmcrypt::fuzz
