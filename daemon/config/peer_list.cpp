#include "daemon/config/peer_list.h"

#include <algorithm>

#include "base/text.h"

namespace gcmcrypt::daemon {

bool Peer::is_current(time_t now) const {
  return std::ranges::any_of(lines, [&](const Restriction& line) { return now <= line.expiry(); });
}

void PeerList::add(const std::vector<keys::NamedKey>& listed, const std::string& where, Warnings& warnings) {
  constexpr size_t kMostWarnings = 10;
  size_t count = 0;
  for (const auto& [key, name, options] : listed) {
    const auto warn = [&](const std::string& subject, const std::string& remark) {
      if (++count <= kMostWarnings) warnings.lines.push_back(where + ": " + printable(subject + remark));
    };
    const auto [entry, is_new] = peers.try_emplace(key);
    Peer& peer = entry->second;
    if (is_new) order.push_back(key);
    // Removing one line of a repeated key revokes nobody.
    if (!is_new)
      warn(keys::to_text(key), " is listed twice" + (peer.name.empty() ? "" : ", also as " + peer.name));
    if (peer.name.empty()) peer.name = name;
    if (!name.empty() && name != peer.name) aliases.emplace_back(name, key);
    const auto subject = [&key = key, &name = name] { return name.empty() ? keys::to_text(key) : name; };
    try {
      require_no_option_in(name);
      const Restriction& line = peer.lines.emplace_back(options);
      expiries.insert(line.expiry());
      if (!line.host_name().empty())
        warn(subject(),
             ": \"" + line.host_name() + "\" in from= matches no address, and no name is looked up");
    } catch (const Error& error) {
      ++warnings.unusable_keys;
      warn(subject(), std::string(" is not admitted: ") + error.what());
    }
  }
  if (count > kMostWarnings)
    warnings.lines.push_back(where + ": " + counted(count - kMostWarnings, "more warning"));
}

const Peer* Peers::find(const keys::PublicKey& key) const {
  for (const PeerList* list : lists()) {
    if (const auto found = list->peers.find(key); found != list->peers.end()) return &found->second;
  }
  return nullptr;
}

std::string_view Peers::refusal(const keys::PublicKey& key, const net::Address& from) const {
  const Peer* peer = find(key);
  if (peer == nullptr) return "the client is not listed";
  if (peer->lines.empty()) return "the peer's key has an option that a tunnel cannot enforce";
  const time_t now = time(nullptr);
  if (!peer->is_current(now)) return "the peer's key has expired";
  const auto admits = [&](const Restriction& line) { return now <= line.expiry() && line.allows(from); };
  return std::ranges::any_of(peer->lines, admits) ? "" : "from= excludes the peer's address";
}

bool Peers::expire_between(time_t before, time_t now) const {
  return std::ranges::any_of(lists(), [&](const PeerList* list) {
    const auto next = list->expiries.lower_bound(before);
    return next != list->expiries.end() && *next < now;
  });
}

}  // namespace gcmcrypt::daemon
