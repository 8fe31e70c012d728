#include "daemon/config/device_names.h"

#include "base/text.h"

namespace gcmcrypt::daemon {
namespace {

std::string folded(std::string_view name) {
  std::string text(name);
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<uint8_t>(c)));
  return text;
}

std::shared_ptr<const DeviceNames::Index> index_names(const PeerList& list) {
  const auto index = std::make_shared<DeviceNames::Index>();
  for (const auto& [key, peer] : list.peers)
    index->emplace(folded(peer.name.empty() ? keys::to_text(key) : peer.name), key);
  for (const auto& [name, key] : list.aliases) index->emplace(folded(name), key);
  return index;
}

}  // namespace

std::string short_name(std::string_view host, std::string_view tunnel) {
  const std::string name = folded(host);
  return name.ends_with("." + folded(tunnel)) ? name.substr(0, name.size() - tunnel.size() - 1) : name;
}

DeviceNames::DeviceNames(const std::string& tunnel, const Peers& peers, Indexes& known,
                         const std::string& where, Warnings& warnings)
    : tunnel_(tunnel) {
  for (const PeerList* list : peers.lists()) {
    if (!known.contains(list)) known[list] = index_names(*list);
    indexes_.push_back(known[list]);
  }
  // A name in the file is ambiguous only if it is repeated, ends in ".TUNNEL", or meets one of the tunnel's
  // own.
  const std::string suffix = "." + folded(tunnel);
  std::set<std::string_view> ambiguous;
  for (const auto& index : indexes_) {
    const bool is_own = index == indexes_.front();
    std::string_view previous;
    for (const auto& [name, key] : *index) {
      if ((is_own || name == previous || name.ends_with(suffix)) && find(name).size() > 1)
        ambiguous.insert(name);
      previous = name;
    }
  }
  constexpr size_t kMostWarnings = 10;
  size_t count = 0;
  for (const std::string_view name : ambiguous) {
    if (++count <= kMostWarnings)
      warnings.lines.push_back(where + ": several keys go by the name " + printable(name) +
                               ", so it reaches none of them");
  }
  if (count > kMostWarnings)
    warnings.lines.push_back(where + ": so it is with " + counted(count - kMostWarnings, "more name"));
}

std::set<keys::PublicKey> DeviceNames::find(std::string_view host) const {
  std::set<keys::PublicKey> found;
  // Two show that a name is ambiguous, and thousands of devices made from one image may share it.
  for (const std::string& name : {folded(host), short_name(host, tunnel_)}) {
    for (const auto& index : indexes_) {
      for (auto [next, end] = index->equal_range(name); next != end && found.size() < 2; ++next)
        found.insert(next->second);
    }
  }
  return found;
}

}  // namespace gcmcrypt::daemon
