#include "net/destination.h"

#include <netdb.h>

#include <algorithm>
#include <system_error>
#include <thread>

namespace gcmcrypt::net {
namespace {

void move_to_front(std::vector<Address>& addresses, const Address& address) {
  const auto found = std::find(addresses.begin(), addresses.end(), address);
  if (found != addresses.end()) std::rotate(addresses.begin(), found, found + 1);
}

}  // namespace

Destination::Destination(Endpoint endpoint) : endpoint_(std::move(endpoint)) {
  if (endpoint_.kind != Endpoint::Kind::kHost) answer_.addresses = {endpoint_.address};
}

Destination::Answer Destination::answer() const {
  const std::lock_guard lock(mutex_);
  return answer_;
}

void Destination::prefer(const Address& address) {
  const std::lock_guard lock(mutex_);
  move_to_front(answer_.addresses, address);
}

// Each lookup has a thread of its own. libuv's pool runs two at a time and waits for them at exit, so
// one name whose servers are down would hold up the others, and the shutdown.
void Destination::refresh(std::chrono::milliseconds age) {
  if (endpoint_.kind != Endpoint::Kind::kHost) return;
  const std::lock_guard lock(mutex_);
  if (answer_.looking || (last_lookup_ && std::chrono::steady_clock::now() - *last_lookup_ < age)) return;
  try {
    std::thread([self = shared_from_this()] { self->look_up(); }).detach();
    answer_.looking = true;
  } catch (const std::system_error& error) {
    answer_.error = error.code().message();
  }
}

void Destination::look_up() {
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICSERV;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* list = nullptr;
  const int status =
      getaddrinfo(endpoint_.name.c_str(), std::to_string(endpoint_.port).c_str(), &hints, &list);
  std::string error = status == EAI_SYSTEM ? std::generic_category().message(errno) : gai_strerror(status);
  std::vector<Address> found;
  if (status == 0) {
    for (const addrinfo* entry = list; entry != nullptr; entry = entry->ai_next) {
      found.emplace_back(entry->ai_addr, entry->ai_addrlen);
    }
    freeaddrinfo(list);
    error.clear();
  }

  const std::lock_guard lock(mutex_);
  if (!found.empty()) {
    if (!answer_.addresses.empty()) move_to_front(found, answer_.addresses.front());
    answer_.addresses = std::move(found);
  }
  answer_.error = std::move(error);
  answer_.looking = false;
  last_lookup_ = std::chrono::steady_clock::now();
}

}  // namespace gcmcrypt::net
