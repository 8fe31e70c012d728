#include "daemon/config/device_names.h"

#include "base/text.h"

namespace gcmcrypt::daemon {
namespace {

std::string folded(std::string_view name) {
  std::string text(name);
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<uint8_t>(c)));
  return text;
}

}  // namespace

std::string short_name(std::string_view host, std::string_view tunnel) {
  const std::string name = folded(host);
  return name.ends_with("." + folded(tunnel)) ? name.substr(0, name.size() - tunnel.size() - 1) : name;
}

DeviceNames::DeviceNames(const std::string& tunnel, const Peers& peers, const std::string& where,
                         Warnings& warnings)
    : tunnel_(tunnel) {
  for (const PeerList* list : peers.lists()) {
    for (const auto& [key, peer] : list->peers)
      keys_.emplace(folded(peer.name.empty() ? keys::to_text(key) : peer.name), key);
    for (const auto& [name, key] : list->aliases) keys_.emplace(folded(name), key);
  }
  constexpr size_t kMostWarnings = 10;
  size_t count = 0;
  for (auto next = keys_.begin(); next != keys_.end(); next = keys_.upper_bound(next->first)) {
    if (find(next->first).size() > 1 && ++count <= kMostWarnings)
      warnings.lines.push_back(where + ": several keys go by the name " + printable(next->first) +
                               ", so it reaches none of them");
  }
  if (count > kMostWarnings)
    warnings.lines.push_back(where + ": so it is with " + counted(count - kMostWarnings, "more name"));
}

std::set<keys::PublicKey> DeviceNames::find(std::string_view host) const {
  std::set<keys::PublicKey> found;
  // Two show that a name is ambiguous, and thousands of devices made from one image may share it.
  for (const std::string& name : {folded(host), short_name(host, tunnel_)}) {
    for (auto [next, end] = keys_.equal_range(name); next != end && found.size() < 2; ++next)
      found.insert(next->second);
  }
  return found;
}

}  // namespace gcmcrypt::daemon
