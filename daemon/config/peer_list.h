// The peers that a tunnel lists, and whether each may come in.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "daemon/config/restriction.h"
#include "keys/key_text.h"

namespace gcmcrypt::daemon {

// What loading the settings has to say.
struct Warnings {
  std::vector<std::string> lines;
  size_t unusable_keys = 0;  // lines of a list that admit nobody because of an option; they fail `check`
};

struct Peer {
  // Whether some line of it holds at that time, from some address.
  bool is_current(time_t now) const;

  std::string name;                // may be empty; not yet safe to print
  std::vector<Restriction> lines;  // that list it and can be enforced. As for sshd, any one admits it
};

// The keys of one file, or of one tunnel's `peers`.
struct PeerList {
  // `where` is for warnings.
  void add(const std::vector<keys::NamedKey>& listed, const std::string& where, Warnings& warnings);

  std::map<keys::PublicKey, Peer> peers;
  std::vector<keys::PublicKey> order;  // as listed
  std::set<time_t> expiries;
  // The later names of keys that are listed twice.
  std::vector<std::pair<std::string, keys::PublicKey>> aliases;
};

// No key is in both of its lists.
struct Peers {
  std::array<const PeerList*, 2> lists() const { return {own.get(), filed.get()}; }
  size_t size() const { return own->peers.size() + filed->peers.size(); }
  // Null if it is not listed.
  const Peer* find(const keys::PublicKey& key) const;
  // Why the key is not admitted from there just now, or nothing if it is.
  std::string_view refusal(const keys::PublicKey& key, const net::Address& from) const;
  // Whether a line that still held at `before` no longer does at `now`.
  bool expire_between(time_t before, time_t now) const;

  std::shared_ptr<const PeerList> own = std::make_shared<const PeerList>();
  std::shared_ptr<const PeerList> filed = own;  // one for all the tunnels that name the file
};

}  // namespace gcmcrypt::daemon
