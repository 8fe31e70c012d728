#include "daemon/process/listeners.h"

#include <netinet/in.h>
#include <unistd.h>

#include <set>

#include "base/path.h"
#include "base/text.h"

namespace gcmcrypt::daemon {

namespace {

constexpr int kBacklog = 65535;  // the system lowers it to its own limit

[[noreturn]] void fail(const ListenerSpec& spec, const char* action, int number = errno) {
  throw system_error(spec.endpoint.where + ": cannot " + action + " " + spec.endpoint.value.text(), number);
}

net::Address local_address(const ListenerSpec& spec) try {
  return spec.endpoint.value.current_address();
} catch (const Error& error) {
  throw error.restated(Failure::kSystem, spec.endpoint.where + ": cannot listen on " + error.what());
}

int get_option(int socket, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  return getsockopt(socket, SOL_SOCKET, name, &value, &size) == 0 ? value : -1;
}

// Removes the socket file that a killed daemon left. It leaves any other file, and a socket that answers.
void remove_if_dead(const net::Endpoint& endpoint) {
  if (type_of(endpoint.name, Links::kKeep) != S_IFSOCK) return;
  const Descriptor probe = net::open_socket(AF_UNIX);
  if (connect(probe.get(), endpoint.address.get(), endpoint.address.size()) != 0 && errno == ECONNREFUSED) {
    unlink(endpoint.name.c_str());
  }
}

}  // namespace

// One socket. It accepts nothing until it is told to serve.
class Listener {
 public:
  Listener(net::Loop& loop, Descriptor socket, ListenerSpec spec, net::Task on_exhausted)
      : socket_(std::move(socket)),
        spec_(std::move(spec)),
        on_exhausted_(std::move(on_exhausted)),
        poller_(loop, number(), [this](net::Readiness) { accept_some(); }),
        pause_(loop, [this] { set_paused(is_paused_); }) {}
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener() {
    if (owns_path()) unlink(endpoint().name.c_str());
  }

  int number() const { return socket_.get(); }
  const ListenerSpec& spec() const { return spec_; }
  const net::Endpoint& endpoint() const { return spec_.endpoint.value; }

  void bind_and_listen() {
    const net::Address address = local_address(spec_);
    if (endpoint().kind == net::Endpoint::Kind::kUnix) remove_if_dead(endpoint());
    // For UDP it would let a second program take the port.
    if (address.family() != AF_UNIX && !endpoint().is_udp)
      net::set_option(number(), SOL_SOCKET, SO_REUSEADDR, 1);
    // So that 0.0.0.0 and [::] can be listed side by side, whatever the system's default.
    if (address.family() == AF_INET6) net::set_option(number(), IPPROTO_IPV6, IPV6_V6ONLY, 1);
    const auto binds = [&] { return bind(number(), address.get(), address.size()) == 0; };
    if (!binds()) {
      // An interface may get its address after we start: from DHCP, a VPN, or a standby's takeover.
      if (errno != EADDRNOTAVAIL || !net::set_option(number(), IPPROTO_IP, IP_FREEBIND, 1) || !binds())
        fail(spec_, "listen on");
      log(Level::kWarning, spec_.endpoint.where + ": no interface has the address of " + endpoint().text() +
                               " yet; it will be served once one does");
    }
    if (endpoint().kind == net::Endpoint::Kind::kUnix) {
      if (const auto status = status_of(endpoint().name, Links::kKeep)) path_id_ = FileId(*status);
    }
    if (!set_permissions(spec_)) fail(spec_, "set the mode and group of");
    if (!endpoint().is_udp && listen(number(), kBacklog) != 0) fail(spec_, "listen on");
  }

  // False if the path has been removed, or is now another's.
  bool owns_path() const {
    struct stat status {};
    return path_id_ && lstat(endpoint().name.c_str(), &status) == 0 && FileId(status) == *path_id_;
  }

  bool set_permissions(const ListenerSpec& spec) {
    if (!owns_path()) return true;
    const char* path = endpoint().name.c_str();
    // A hardened unit may forbid chown, so it is called only where a group is or was named.
    if (spec.group || has_group_) {
      if (lchown(path, static_cast<uid_t>(-1), spec.group.value_or(getegid())) != 0) return false;
      has_group_ = spec.group.has_value();
    }
    return chmod(path, spec.mode) == 0;
  }

  void restore_permissions() { set_permissions(spec_); }

  // So that serve() cannot fail.
  bool prepare() {
    if (endpoint().is_udp) copy_ = Descriptor(fcntl(number(), F_DUPFD_CLOEXEC, 0));
    return !endpoint().is_udp || copy_;
  }

  void serve(const ListenerSpec& spec) {
    spec_ = spec;
    if (endpoint().is_udp) return spec.on_accept(std::move(copy_), {});
    set_options(number());
    has_early_callers_ = true;
    poller_.watch({.read = true});
  }

  void set_paused(bool paused) {
    is_paused_ = paused;
    poller_.watch({.read = !paused && !endpoint().is_udp});
  }

  SavedListener save() const {
    if (!path_id_) return {endpoint().text(), number()};
    return {endpoint().text(), number(), endpoint().name, path_id_->device, path_id_->inode};
  }

  void inherit_path(const SavedListener& saved) {
    struct stat status {};
    status.st_dev = saved.device;
    status.st_ino = saved.inode;
    path_id_ = FileId(status);
    // A group that is neither ours nor the directory's was named.
    const auto own = status_of(saved.path, Links::kKeep);
    const auto directory = status_of(directory_of(saved.path), Links::kFollow);
    has_group_ = own && directory && own->st_gid != getegid() && own->st_gid != directory->st_gid;
  }

  bool accept_one() {
    sockaddr_storage from{};
    socklen_t size = sizeof from;
    auto* address = reinterpret_cast<sockaddr*>(&from);
    Descriptor accepted(accept4(number(), address, &size, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (accepted) {
      if (has_early_callers_) set_options(accepted.get());
      spec_.on_accept(std::move(accepted), net::Address(address, size));
      return true;
    }
    const int error = errno;
    if (error == EAGAIN) has_early_callers_ = false;
    if (error == EMFILE || error == ENFILE || error == ENOBUFS || error == ENOMEM) {
      log_limited(Level::kError, endpoint().text() + ": accept",
                  system_error(endpoint().text() + ": cannot accept", error).what());
      on_exhausted_();
      pause_for(net::Duration(10));
    }
    return error == ECONNABORTED;
  }

 private:
  void set_options(int socket) const {
    net::tune_tcp(socket);
    net::set_reset_on_close(socket, spec_.carries == net::Carries::kPlaintext);
  }

  // One at a time, since an accept that finds nobody costs more than a poll. Only such an accept shows that
  // the early callers are through; and even then a flood must not starve the loop.
  void accept_some() {
    for (int i = 0; i < 16; ++i) {
      if (!spec_.has_room()) return pause_for(net::Duration(1));
      if (!accept_one() || !has_early_callers_) return;
    }
  }

  void pause_for(net::Duration delay) {
    poller_.watch({});
    pause_.fire_after(delay);
  }

  Descriptor socket_;
  Descriptor copy_;
  ListenerSpec spec_;
  net::Task on_exhausted_;
  std::optional<FileId> path_id_;
  bool has_group_ = false;
  bool is_paused_ = false;
  bool has_early_callers_ = true;  // who came before serve() set the options that they would inherit
  net::Poller poller_;
  net::Timer pause_;
};

Listeners::Listeners(net::Loop& loop, std::vector<ActivatedSocket> activated, net::Task on_exhausted)
    : loop_(loop), activated_(std::move(activated)), on_exhausted_(std::move(on_exhausted)) {}

Listeners::~Listeners() = default;

Listeners::Plan Listeners::prepare(const std::vector<ListenerSpec>& specs) {
  // Going from 0.0.0.0:7000 to 127.0.0.1:7000, the old socket must stay until all else has succeeded.
  // For that moment the two share the port.
  auto retiring = listeners_;
  for (const ListenerSpec& spec : specs) retiring.erase(exact_text(spec.endpoint.value));
  std::set<uint16_t> shared_ports;
  const auto share_ports = [&](int share) {
    for (const auto& [address, old] : retiring) {
      if (old->endpoint().kind != net::Endpoint::Kind::kIp) continue;
      net::set_option(old->number(), SOL_SOCKET, SO_REUSEPORT, share);
      shared_ports.insert(old->endpoint().port);
    }
  };

  Plan plan;
  try {
    share_ports(1);
    for (const ListenerSpec& spec : specs) {
      for (const auto& listener : find_or_open(spec, shared_ports.contains(spec.endpoint.value.port))) {
        plan.emplace_back(listener, &spec);
        if (!listener->set_permissions(spec)) fail(spec, "set the mode and group of");
        if (!listener->prepare()) fail(spec, "listen on");
        if (const auto address = net::Address::local_of(listener->number());
            spec.local_only && !address.is_local()) {
          throw Error(Failure::kUsage,
                      spec.endpoint.where + ": " + spec.endpoint.value.text() + " is " + address.text() +
                          ", which would let other machines use this tunnel, in plaintext",
                      "have the socket unit listen on 127.0.0.1, or set allow_remote_plaintext = true");
        }
      }
    }
  } catch (...) {
    share_ports(0);
    for (const auto& step : plan) step.first->restore_permissions();
    throw;
  }
  share_ports(0);
  return plan;
}

void Listeners::replace(const std::vector<ListenerSpec>& specs) {
  const Plan plan = prepare(specs);
  listeners_.clear();
  for (const auto& [listener, spec] : plan) {
    listener->serve(*spec);
    listeners_.emplace(exact_text(listener->endpoint()), listener);
  }
}

Listeners::List Listeners::find_or_open(const ListenerSpec& spec, bool shares_port) {
  const net::Endpoint& endpoint = spec.endpoint.value;
  List kept;
  for (auto [old, end] = listeners_.equal_range(exact_text(endpoint)); old != end; ++old) {
    if (endpoint.kind != net::Endpoint::Kind::kUnix || old->second->owns_path()) kept.push_back(old->second);
  }
  if (!kept.empty()) return kept;
  if (endpoint.kind == net::Endpoint::Kind::kSystemd) return adopt(spec);

  Descriptor socket = net::open_socket(endpoint.address.family(), endpoint.is_udp ? SOCK_DGRAM : SOCK_STREAM);
  if (!socket) fail(spec, "listen on");
  const auto listener = std::make_shared<Listener>(loop_, std::move(socket), spec, on_exhausted_);
  if (shares_port) net::set_option(listener->number(), SOL_SOCKET, SO_REUSEPORT, 1);
  listener->bind_and_listen();
  if (shares_port) net::set_option(listener->number(), SOL_SOCKET, SO_REUSEPORT, 0);
  return {listener};
}

// The originals are kept, so that a later reload can take a socket up again.
Listeners::List Listeners::adopt(const ListenerSpec& spec) {
  const std::string subject = spec.endpoint.where + ": " + spec.endpoint.value.text();
  List adopted;
  for (const auto& [name, descriptor] : activated_) {
    if (name != spec.endpoint.value.name) continue;
    if (spec.endpoint.value.is_udp) {
      if (get_option(descriptor.get(), SO_PROTOCOL) != IPPROTO_UDP)
        throw Error(Failure::kUsage, subject + " is not a UDP socket", "use ListenDatagram= with a port");
    } else if (get_option(descriptor.get(), SO_TYPE) != SOCK_STREAM ||
               get_option(descriptor.get(), SO_ACCEPTCONN) != 1) {
      throw Error(Failure::kUsage, subject + " is not a listening stream socket",
                  "use ListenStream= and Accept=no, or write udp:systemd:NAME for ListenDatagram=");
    }
    Descriptor copy(fcntl(descriptor.get(), F_DUPFD_CLOEXEC, 0));
    if (!copy) fail(spec, "listen on");
    adopted.push_back(std::make_shared<Listener>(loop_, std::move(copy), spec, on_exhausted_));
  }
  if (adopted.empty()) {
    throw Error(Failure::kUsage, subject + ": systemd passed no socket of that name",
                "the name is the socket unit's FileDescriptorName=; a new socket needs a restart");
  }
  return adopted;
}

void Listeners::drain() {
  std::erase_if(listeners_, [](const auto& entry) {
    Listener* listener = entry.second.get();
    if (listener->spec().outlasts_drain) return false;
    // On systemd's sockets, they can wait for the next daemon.
    int left = listener->endpoint().kind == net::Endpoint::Kind::kSystemd ? 0 : kBacklog;
    while (left > 0 && listener->accept_one()) --left;
    return true;
  });
}

void Listeners::try_out(std::vector<ListenerSpec> specs) {
  // Those who use a socket meanwhile must not lose it to the default mode.
  for (ListenerSpec& spec : specs) {
    const auto kept = listeners_.find(exact_text(spec.endpoint.value));
    if (kept != listeners_.end()) spec.mode = kept->second->spec().mode;
  }
  for (const auto& step : prepare(specs)) step.first->restore_permissions();
}

void Listeners::set_paused(bool paused) {
  for (const auto& [address, listener] : listeners_) listener->set_paused(paused);
}

void Listeners::save(SavedState& state) const {
  for (const ActivatedSocket& socket : activated_)
    state.activations.push_back({socket.name, socket.descriptor.get()});
  for (const auto& [address, listener] : listeners_) {
    if (listener->endpoint().kind != net::Endpoint::Kind::kSystemd)
      state.listeners.push_back(listener->save());
  }
}

void Listeners::inherit(const SavedState& state) {
  for (const SavedActivation& saved : state.activations)
    activated_.push_back({saved.name, Descriptor(saved.socket)});
  for (const SavedListener& saved : state.listeners) {
    const ListenerSpec spec{
        {net::parse_any_endpoint(saved.path.empty() ? saved.endpoint : "unix:" + saved.path), {}}, {}};
    const auto listener = std::make_shared<Listener>(loop_, Descriptor(saved.socket), spec, on_exhausted_);
    if (!saved.path.empty()) listener->inherit_path(saved);
    listeners_.emplace(exact_text(listener->endpoint()), listener);
  }
}

std::vector<std::string> Listeners::unused_activated() const {
  std::vector<std::string> names;
  for (const ActivatedSocket& socket : activated_) {
    const net::Endpoint endpoint{.kind = net::Endpoint::Kind::kSystemd, .name = socket.name};
    if (!listeners_.contains(endpoint.text()) && !listeners_.contains("udp:" + endpoint.text()))
      names.push_back(socket.name);
  }
  return names;
}

}  // namespace gcmcrypt::daemon
