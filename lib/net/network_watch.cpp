#include "net/network_watch.h"

#include <algorithm>

#include "base/descriptor.h"

namespace gcmcrypt::net {
namespace {

constexpr Duration kInterval{500};
constexpr Duration kShortestSleep = std::chrono::seconds(5);
constexpr size_t kMostOwn = 64;

std::string ip_of(const Address& address) { return std::string(as_text(address.ip())); }

// Nothing if the system cannot tell just now.
std::optional<std::string> source_for(const Address& address) {
  const Descriptor socket(::socket(address.family(), SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!socket) return std::nullopt;
  return connect(socket.get(), address.get(), address.size()) == 0 ? ip_of(Address::local_of(socket.get()))
                                                                   : "";
}

bool has_gone(const Address& own) {
  const Address any_port = Address::of_ip(own.ip(), 0);
  const Descriptor socket(::socket(any_port.family(), SOCK_DGRAM | SOCK_CLOEXEC, 0));
  return socket && bind(socket.get(), any_port.get(), any_port.size()) != 0 && errno == EADDRNOTAVAIL;
}

bool may_change(const Address& address) { return !address.ip().empty() && !address.is_local(); }

}  // namespace

bool has_moved_since(int socket) {
  const Address peer = Address::peer_of(socket);
  const auto source = may_change(peer) ? source_for(peer) : std::nullopt;
  return source && *source != ip_of(Address::local_of(socket));
}

void end_if_address_has_gone(int socket) {
  if (const Address own = Address::local_of(socket); may_change(own) && has_gone(own))
    shutdown(socket, SHUT_RD);
}

NetworkWatch::NetworkWatch(Loop& loop, Task on_change)
    : loop_(loop),
      on_change_(std::move(on_change)),
      timer_(loop, [this] { look(); }),
      last_look_(loop.now()) {
  timer_.fire_after({});
}

void NetworkWatch::watch_own(const Address& address) {
  const std::lock_guard lock(own_mutex_);
  const auto is_same = [&](const Address& other) { return std::ranges::equal(other.ip(), address.ip()); };
  if (may_change(address) && own_.size() < kMostOwn && std::ranges::none_of(own_, is_same))
    own_.push_back(address);
}

void NetworkWatch::look() {
  timer_.fire_after(kInterval);
  bool has_changed = loop_.now() - std::exchange(last_look_, loop_.now()) > kShortestSleep;
  Routes routes;
  for (const auto& destination : destinations_) {
    for (const Address& address : destination->addresses()) {
      const auto source =
          may_change(address) && !routes.contains(ip_of(address)) ? source_for(address) : std::nullopt;
      if (!source) continue;
      const auto before = routes_.find(ip_of(address));
      has_changed |= before != routes_.end() && before->second != *source;
      routes[ip_of(address)] = *source;
    }
  }
  routes_ = std::move(routes);
  {
    const std::lock_guard lock(own_mutex_);
    has_changed |= std::erase_if(own_, has_gone) != 0;
  }
  if (has_changed) on_change_();
}

}  // namespace gcmcrypt::net
