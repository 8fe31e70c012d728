#include "daemon/peers/limits.h"

#include <sys/resource.h>

#include <algorithm>

#include "base/text.h"

namespace gcmcrypt::daemon {
namespace {

size_t total(const std::vector<size_t>& wishes, size_t cap) {
  size_t sum = 0;
  for (const size_t wish : wishes) sum += std::min(wish, cap);
  return sum;
}

// The highest cap under which the wishes fit, and at least 1. Modest wishes are thus met in full.
size_t fair_cap(std::vector<size_t> wishes, size_t budget) {
  std::sort(wishes.begin(), wishes.end());
  for (size_t i = 0; i < wishes.size(); ++i) {
    const size_t share = budget / (wishes.size() - i);
    if (wishes[i] > share) return std::max<size_t>(share, 1);
    budget -= wishes[i];
  }
  return SIZE_MAX;
}

size_t minus(size_t a, size_t b) { return a - std::min(a, b); }

}  // namespace

size_t raise_descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  // A hardened unit may forbid the call, so it is made only where it helps.
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  if (limit.rlim_cur < limit.rlim_max && setrlimit(RLIMIT_NOFILE, &raised) == 0) limit = raised;
  return static_cast<size_t>(std::min<rlim_t>(limit.rlim_cur, INT32_MAX));
}

void fit_to_descriptors(Settings& settings, size_t descriptors, size_t threads) {
  // Files, loops, requests for metrics, and connections on their way to a loop.
  size_t reserved = 24 + 4 * threads + std::min<size_t>(descriptors / 8, 192);
  std::vector<size_t> connections;
  std::vector<size_t> handshakes;
  for (const Tunnel& tunnel : settings.tunnels) {
    reserved += tunnel.config.listen.size() + tunnel.config.expose.size();
    connections.push_back(tunnel.config.max_connections);
    if (!tunnel.config.initiates()) handshakes.push_back(tunnel.config.max_handshakes);
  }
  // A connection takes two descriptors, and a handshake one.
  const size_t budget = minus(descriptors, reserved);
  const size_t most_handshakes =
      fair_cap(handshakes, std::max(budget / 4, minus(budget, 2 * total(connections, SIZE_MAX))));
  const size_t most_connections =
      fair_cap(connections, minus(budget, total(handshakes, most_handshakes)) / 2);

  for (Tunnel& tunnel : settings.tunnels) {
    const auto lower = [&](const char* key, size_t& value, size_t cap) {
      if (value <= cap) return;
      settings.warnings.push_back(printable(tunnel.config.name) + ": " + key + " lowered from " +
                                  std::to_string(value) + " to " + std::to_string(cap) +
                                  " to fit the limit of " + std::to_string(descriptors) + " descriptors");
      value = cap;
    };
    lower("max_connections", tunnel.config.max_connections, most_connections);
    if (!tunnel.config.initiates()) lower("max_handshakes", tunnel.config.max_handshakes, most_handshakes);
  }
}

}  // namespace gcmcrypt::daemon
