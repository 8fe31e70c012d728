#include "daemon/datagrams/opener_sources.h"

#include <cstring>

#include "daemon/log.h"

namespace gcmcrypt::daemon {

void OpenerSources::offer(Descriptor listener) {
  const std::string name = net::Address::local_of(listener.get()).text() + " ";
  offered_[name] = std::move(listener);
}

void OpenerSources::configure(const Tunnel& tunnel) {
  Sources::configure(tunnel);
  keep_offered();
}

void OpenerSources::close() {
  on_vacancy({});
  keep_offered();
}

void OpenerSources::keep_offered() {
  const std::lock_guard lock(mutex_);
  std::erase_if(listeners_, [this](const auto& entry) {
    const Listener& listener = entry.second;
    if (offered_.erase(listener.name) != 0) return false;
    sockets_->remove(*listener.socket);
    for (const SourcePointer& source : table_.starting_with(listener.name)) table_.remove(*source);
    return true;
  });
  for (auto& [name, descriptor] : std::exchange(offered_, {})) {
    const auto socket = std::make_shared<UdpSocket>(std::move(descriptor));
    socket->learn_paths();
    if (sockets_->add(*socket, ++last_tag_)) {
      listeners_[last_tag_] = {name, socket};
    } else {
      log(Level::kError, system_error("udp:" + name + "cannot be watched").what());
    }
  }
}

net::Address OpenerSources::address() const {
  const std::lock_guard lock(mutex_);
  return listeners_.empty() ? net::Address()
                            : net::Address::local_of(listeners_.begin()->second.socket->number());
}

Entry OpenerSources::occupy() {
  Entry entry = entry_that([this] {
    const std::lock_guard lock(mutex_);
    try {
      if (--carriers_ == 0 && on_vacancy_) on_vacancy_();
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the keeper looks each second anyway
    }
  });
  ++carriers_;
  return entry;
}

void OpenerSources::on_vacancy(net::Task task) {
  const std::lock_guard lock(mutex_);
  on_vacancy_ = std::move(task);
}

std::shared_ptr<UdpSocket> OpenerSources::socket_of(uint64_t tag) {
  const auto found = listeners_.find(tag);
  return found == listeners_.end() ? nullptr : found->second.socket;
}

void OpenerSources::identify(uint64_t tag, Batch batch, std::span<uint64_t> ids) {
  const auto listener = listeners_.find(tag);
  if (listener == listeners_.end()) return std::fill(ids.begin(), ids.end(), 0);
  const Clock::time_point now = Clock::now();
  for (size_t i = 0; i < batch.size(); ++i) {
    const UdpPath& path = batch[i].path;
    if (i != 0 && path.bytes() == batch[i - 1].path.bytes()) {
      ids[i] = ids[i - 1];
      continue;
    }
    SourcePointer source = table_.use(key_.assign(listener->second.name).append(path.bytes()), now);
    if (!source) {
      const std::string sender(as_text(path.sender().ip()));
      const uint64_t sender_tag = std::hash<std::string>()(sender + std::string(as_text(instance())));
      const uint64_t id = sender_tag << kSenderShift | ++last_serial_;
      source = std::make_shared<Source>(Source{id, id, key_, sender, listener->second.socket, now, path});
      make_room_for(source->peer);
      table_.add(source);
    }
    ids[i] = source->id;
  }
}

bool OpenerSources::revive(Source& source, Descriptor) {
  for (const auto& [tag, listener] : listeners_) {
    if (!source.key.starts_with(listener.name) || source.key.size() != listener.name.size() + sizeof(UdpPath))
      continue;
    source.serial = source.id;
    source.socket = listener.socket;
    std::memcpy(static_cast<void*>(&source.path), source.key.data() + listener.name.size(), sizeof(UdpPath));
    return true;
  }
  return false;
}

}  // namespace gcmcrypt::daemon
