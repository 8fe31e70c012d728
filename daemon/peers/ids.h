// How one thread names a connection, or its far end, to another.
#pragma once

#include <memory>
#include <vector>

#include "keys/key_text.h"
#include "net/address.h"

namespace gcmcrypt::daemon {

struct ConnectionId {
  uint64_t serial = 0;  // rises with time
  size_t worker = 0;
};

using ConnectionIds = std::vector<ConnectionId>;

// Keeps a connection in some table for as long as it lives. The table must outlive it.
using Entry = std::shared_ptr<void>;
template <class Remove>
Entry entry_that(Remove remove) {
  // Not a deleter, which is copied where a lack of memory would end the program.
  struct Remover {
    explicit Remover(Remove& own) : remove(std::move(own)) {}
    ~Remover() { remove(); }

    Remove remove;
  };
  return std::make_shared<Remover>(remove);
}

// Whoever is at the far end of a wire. It is nobody for a client's wire that is yet to be dialled.
struct PeerId {
  // At a server or relay. Holders of a shared key can be told apart only by where they call from.
  static PeerId of_caller(const std::optional<keys::PublicKey>& key, const net::Address& from) {
    return {key ? "key " + std::string(as_text(key->bytes)) : "address " + std::string(as_text(from.ip()))};
  }
  // At a client or agent.
  static PeerId of_server(const net::Address& address) { return {address.text()}; }
  auto operator<=>(const PeerId&) const = default;

  std::string bytes = {};  // as an upgrade saves it
};
using PeerIds = std::vector<PeerId>;

}  // namespace gcmcrypt::daemon
