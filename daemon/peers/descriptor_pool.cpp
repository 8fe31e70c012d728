#include "daemon/peers/descriptor_pool.h"

#include <sys/resource.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "base/text.h"

namespace gcmcrypt::daemon {
namespace {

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

Capacity fit_to_descriptors(Settings& settings, size_t descriptors, size_t threads) {
  std::set<std::string> listeners;
  size_t connections = 0;
  size_t handshakes = 0;
  for (const Tunnel& tunnel : settings.tunnels) {
    const TunnelConfig& config = tunnel.config;
    const size_t before = listeners.size();
    for (const auto& endpoint : config.listen) listeners.insert(endpoint.value.text());
    // Tunnels that share a port share its handshakes.
    if (!config.initiates() && listeners.size() != before) handshakes += config.max_handshakes;
    for (const auto& endpoint : config.expose) listeners.insert(endpoint.value.text());
    for (const auto& endpoint : config.socks) listeners.insert(endpoint.value.text());
    connections += config.max_connections;
  }
  // Files, loops, requests for metrics, and connections on their way to a loop.
  const size_t reserved = 24 + 4 * threads + std::min<size_t>(descriptors / 8, 192) + listeners.size();
  const size_t budget = minus(descriptors, reserved);
  handshakes = std::min(handshakes, std::max({budget / 4, minus(budget, 2 * connections), size_t{1}}));
  const Capacity capacity{std::max<size_t>(minus(budget, handshakes) / 2, 1), handshakes};

  const auto lower = [&](const char* key, size_t TunnelConfig::*limit, size_t all) {
    size_t others = 0;
    std::string warning;
    for (Tunnel& tunnel : settings.tunnels) {
      TunnelConfig& config = tunnel.config;
      // Anyone can make UDP sources by the thousand, and they linger, so they get only half.
      const bool has_sources =
          limit == &TunnelConfig::max_connections && config.is_udp && config.has_target();
      const size_t most = has_sources ? (all + 1) / 2 : all;
      if (config.*limit <= most || (limit == &TunnelConfig::max_handshakes && config.initiates())) continue;
      const size_t wanted = std::exchange(config.*limit, most);
      if (!warning.empty() && ++others != 0) continue;
      warning = printable(config.name) + ": " + key + " lowered from " + std::to_string(wanted) + " to " +
                std::to_string(most) + " to fit the limit of " + std::to_string(descriptors) + " descriptors";
    }
    if (others != 0) warning += ", which it shares with " + counted(others, "other tunnel");
    if (!warning.empty()) settings.warnings.push_back(warning);
  };
  lower("max_connections", &TunnelConfig::max_connections, capacity.connections);
  lower("max_handshakes", &TunnelConfig::max_handshakes, capacity.handshakes);
  return capacity;
}

void DescriptorPool::resize(size_t connections, size_t tunnels) {
  const std::lock_guard lock(mutex_);
  capacity_ = connections;
  tunnels_ = std::max<size_t>(tunnels, 1);
}

bool DescriptorPool::take(size_t held, bool regardless) {
  const std::lock_guard lock(mutex_);
  const size_t reserve = std::min(kLargestReserve, capacity_ / 2 / tunnels_);
  const size_t drawn =
      std::accumulate(holding_more_than_.begin(), holding_more_than_.begin() + reserve, size_t{0});
  const size_t kept_for_others = held < reserve ? 0 : minus(reserve * tunnels_, drawn);
  if (!regardless && used_ + kept_for_others >= capacity_) return false;
  ++used_;
  if (held < kLargestReserve) ++holding_more_than_[held];
  return true;
}

void DescriptorPool::give_back(size_t held) {
  const std::lock_guard lock(mutex_);
  --used_;
  if (held < kLargestReserve) --holding_more_than_[held];
}

}  // namespace gcmcrypt::daemon
