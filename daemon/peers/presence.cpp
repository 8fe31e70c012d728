#include "daemon/peers/presence.h"

#include "daemon/log.h"

namespace gcmcrypt::daemon {
namespace {

constexpr std::chrono::seconds kTimeToRedial{4};
constexpr std::chrono::seconds kTimeForAllToRedial{30};

uint64_t seconds_since_1970(tunnel::Duration ago = {}) {
  return static_cast<uint64_t>(std::chrono::system_clock::to_time_t(std::chrono::system_clock::now() - ago));
}

}  // namespace

Presence::Wire::Wire(Presence& presence, const PeerId& peer, Sighting sighting) : presence_(presence) {
  const std::lock_guard lock(presence_.mutex_);
  record_ = &presence_.records_[peer];
  brought_peer_online_ = !record_->sighting.is_online;
  sighting.time = record_->sighting.time;
  record_->sighting = std::move(sighting);
  if (brought_peer_online_) ++presence_.online_;
  if (record_->wires++ == 0) ++presence_.with_wires_;
}

Presence::Wire::~Wire() {
  const std::lock_guard lock(presence_.mutex_);
  record_->sighting.time = std::max(record_->sighting.time, seconds_since_1970(silence_));
  record_->leaves_at = is_lost_ ? Clock::time_point() : Clock::now() + kTimeToRedial;
  if (--record_->wires == 0) --presence_.with_wires_;
}

std::vector<Sighting> Presence::take_leavers() {
  const std::lock_guard lock(mutex_);
  const auto now = Clock::now();
  std::vector<Sighting> leavers;
  for (auto next = records_.begin(); next != records_.end() && online_ != with_wires_;) {
    const auto entry = next++;
    Record& record = entry->second;
    if (!record.sighting.is_online || record.wires != 0 || now < record.leaves_at) continue;
    leavers.push_back(record.sighting);
    leavers.back().is_online = record.sighting.is_online = false;
    --online_;
    // Holders of a shared key are known only by address, so their records would pile up without limit.
    if (record.sighting.name.empty()) records_.erase(entry);
  }
  return leavers;
}

bool Presence::is_online(const PeerId& peer) const {
  const std::lock_guard lock(mutex_);
  const auto found = records_.find(peer);
  return found != records_.end() && found->second.sighting.is_online;
}

size_t Presence::online() const {
  const std::lock_guard lock(mutex_);
  return online_;
}

Sightings Presence::sightings() const {
  const uint64_t now = seconds_since_1970();
  const std::lock_guard lock(mutex_);
  Sightings all;
  for (const auto& [peer, record] : records_) {
    Sighting& sighting = all.emplace_hint(all.end(), peer.bytes, record.sighting)->second;
    if (record.wires != 0) sighting.time = now;
  }
  return all;
}

void Presence::restore(const Sightings& sightings) {
  const std::lock_guard lock(mutex_);
  for (const auto& [peer, sighting] : sightings) {
    const bool is_new =
        records_.try_emplace({peer}, Record{sighting, 0, Clock::now() + kTimeForAllToRedial}).second;
    if (is_new && sighting.is_online) ++online_;
  }
}

// Each agent has a limit of its own, so that one which comes and goes in a loop hides no other.
void log_presence(const std::string& tunnel, const Sighting& sighting) {
  const std::string address = sighting.address.text();
  const std::string& name = sighting.name;
  log_limited(Level::kInfo, tunnel + ": coming and going of " + (name.empty() ? "agents" : name),
              tunnel + ": " + address + (name.empty() ? "" : " (" + name + ")") +
                  (sighting.is_online ? ": online" : ": offline"),
              {{"tunnel", tunnel}, {"address", address}, {"peer", name}, {"online", sighting.is_online}});
}

}  // namespace gcmcrypt::daemon
