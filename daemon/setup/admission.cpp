#include "daemon/setup/admission.h"

#include <strings.h>

#include <algorithm>
#include <cstring>

#include "base/path.h"
#include "base/text.h"
#include "daemon/control/control_client.h"
#include "daemon/setup/locked_directory.h"
#include "net/socket.h"

namespace gcmcrypt::daemon {
namespace {

using Listed = std::vector<keys::NamedKey>;

// A peer without a name goes by its key, as in `status`.
bool goes_by(const keys::NamedKey& peer, const std::string& name) {
  return strcasecmp(peer.name.c_str(), name.c_str()) == 0 ||
         (keys::has_key_prefix(name) && strcasecmp(keys::to_text(peer.key).c_str(), name.c_str()) == 0);
}

Listed keys_in(std::string_view text) {
  return keys::parse_public_keys({.name = "the peer", .content = {text.begin(), text.end()}});
}

const TunnelConfig& tunnel_with_file(const Config& config, const std::string& name) {
  const auto found = std::ranges::find(config.tunnels, name, &TunnelConfig::name);
  if (found == config.tunnels.end())
    throw Error(Failure::kUsage, "there is no tunnel \"" + printable(name) + "\"");
  if (!found->peers_file || found->peers_file->value.starts_with(kCredentialPrefix)) {
    throw Error(Failure::kUsage,
                found->where + ": tunnel \"" + printable(name) + "\" has no peers_file to edit",
                "give it a secret key, and list its peers in a file that is not a credential");
  }
  return *found;
}

// A tunnel's file, for as long as this command has its turn.
struct PeersFile {
  explicit PeersFile(const TunnelConfig& tunnel)
      : path(at(tunnel.peers_file->where, [&] { return real_path(tunnel.peers_file->value); })),
        directory(directory_of(path)) {
    const keys::KeyFile file = Files(Files::Kinds::kRegular).key_file(path);
    if (!S_ISREG(file.status.st_mode)) throw Error(Failure::kUsage, file.name + ": not a regular file");
    listed = keys::parse_public_keys(file);
    if (tunnel.peers) listed.insert(listed.end(), tunnel.peers->begin(), tunnel.peers->end());
    text = as_text(decode_text(file.content, file.name));
  }

  std::string path;
  LockedDirectory directory;
  std::string text;
  Listed listed;  // with the tunnel's `peers`
};

// The names that were revoked lately, a line each. They tell a second run from a mistyped name.
class RevokedNames {
 public:
  explicit RevokedNames(const PeersFile& list) : list_(list), path_(list.path + ".revoked") {
    if (status_of(path_, Links::kKeep))
      text_ = as_text(Files(Files::Kinds::kRegular).key_file(path_).content);
  }

  bool contains(const std::string& name) const {
    return strcasestr(("\n" + text_).c_str(), ("\n" + name + "\n").c_str()) != nullptr;
  }

  void add(const std::string& name) {
    if (contains(name)) return;
    text_ += name + "\n";
    if (text_.size() > kMiB) text_.erase(0, text_.find('\n', kMiB / 2) + 1);
    list_.directory.write(path_, as_bytes(text_), true);
  }

 private:
  const PeersFile& list_;
  std::string path_;
  std::string text_;
};

// The list's text, less the lines whose keys `goes` picks, and the number of those.
std::pair<std::string, size_t> without(std::string_view rest, const auto& goes) {
  std::string kept;
  size_t removed = 0;
  std::string lines;  // a line, or the several lines of a key that was typed from paper
  while (!rest.empty()) {
    const size_t end = std::min(rest.find_first_of("\r\n"), rest.size() - 1);
    const size_t size = end + (rest.substr(end).starts_with("\r\n") ? 2 : 1);
    const bool is_gap_in_key = !lines.empty() && trim(rest.substr(0, size)).empty();
    lines += rest.substr(0, size);
    rest.remove_prefix(size);
    if (is_gap_in_key && !rest.empty()) continue;
    Listed listed;
    try {
      if (!trim(lines).starts_with('#')) listed = keys_in(lines);
    } catch (const Error&) {
      if (rest.empty()) throw;
      continue;
    }
    if (goes(listed)) {
      ++removed;
    } else {
      kept += lines;
    }
    lines.clear();
  }
  return {kept, removed};
}

// Whether a daemon that has no control socket might be serving the tunnel. It sees no connection from this.
bool may_be_served(const TunnelConfig& tunnel) {
  return tunnel.listen.empty() || std::ranges::any_of(tunnel.listen, [](const auto& listen) {
           const net::Endpoint& endpoint = listen.value;
           if (endpoint.kind == net::Endpoint::Kind::kSystemd) return true;
           if (endpoint.kind == net::Endpoint::Kind::kUnix)
             return status_of(endpoint.name, Links::kKeep).has_value();
           const Descriptor socket = net::open_socket(endpoint.address.family());
           net::set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
           return bind(socket.get(), endpoint.address.get(), endpoint.address.size()) != 0 &&
                  errno != EADDRNOTAVAIL;
         });
}

void reload_if_running(const Admission& admission, const TunnelConfig& tunnel) {
  std::optional<net::Endpoint> control;
  ControlReply reply;
  try {
    control = locate_control(admission.source, admission.control);
    reply = ask_daemon(*control, {Verb::kReload}, admission.print);
  } catch (const Error& error) {
    const int number = error.system_errno();
    // A daemon from before `control` was set or moved still holds its listeners; those of systemd say
    // nothing.
    const bool can_tell =
        !tunnel.listen.empty() && tunnel.listen[0].value.kind != net::Endpoint::Kind::kSystemd;
    const bool is_absent = number == ECONNREFUSED || (number == ENOENT && !can_tell) ||
                           ((number == ENOENT || !control) && !may_be_served(tunnel));
    if (is_absent) return admission.print("the daemon is not running\n");
    throw Error(Failure::kSystem, std::string("a daemon may still be using the old list: ") + error.what(),
                "send it SIGHUP, or run this again with --control PATH");
  }
  if (reply.code == Exit::kOk) return admission.print(reply.text);
  std::string_view text = reply.text;
  throw Error(Failure::kUsage, "the daemon still uses the old list: " + std::string(take_until(text, '\n')),
              "mend that, and run this again");
}

// Whether a SOCKS client that asks for `host` would reach the peer of that name.
bool reaches(const std::string& host, const std::string& name, const TunnelConfig& tunnel) {
  return !tunnel.socks.empty() && !name.empty() &&
         strcasecmp(short_name(host, tunnel.name).c_str(), name.c_str()) == 0;
}

std::string meant_by(const std::string& given, const TunnelConfig& tunnel, const Listed& listed) {
  if (std::ranges::any_of(listed, [&](const auto& peer) { return goes_by(peer, given); })) return given;
  const auto found =
      std::ranges::find_if(listed, [&](const auto& peer) { return reaches(given, peer.name, tunnel); });
  return found == listed.end() ? given : found->name;
}

void require_servers(const TunnelConfig& tunnel, size_t count) {
  if (!tunnel.initiates() || (count != 0 && count <= kMostServerKeys)) return;
  throw Error(Failure::kUsage, printable(tunnel.name) + ": a client or agent needs from 1 to 16 peers",
              count == 0 ? "admit the new key first, or remove the tunnel" : "revoke one first");
}

}  // namespace

void Admission::admit(const std::string& name, const std::string& public_key) const {
  const keys::NamedKey peer = keys::parse_peer(public_key, "PUBLIC");
  if (at("PUBLIC", [&] { return Restriction(peer.options); }).expiry() < time(nullptr))
    throw Error(Failure::kUsage, "PUBLIC: its expiry-time has passed");
  const std::string_view given = trim(public_key);
  const std::string line = std::string(trim(given.substr(0, given.size() - peer.name.size()))) + " " + name;
  if (name.empty() || trim(name) != name || printable(line) != line || name.find('#') != std::string::npos ||
      !keys::find_keys(name).empty() || keys_in(line).at(0).name != name) {
    throw Error(Failure::kUsage, "\"" + printable(name) + "\" cannot be a peer's name",
                "use plain text on one line, with no # and no key in it");
  }
  at("NAME", [&] { require_no_option_in(name); });
  at("PUBLIC", [&] { require_no_option_in(peer.name); });

  Files files(Files::Kinds::kAny);
  const Config config = load_config(source, files);
  const TunnelConfig& own = tunnel_with_file(config, tunnel);
  if (!own.socks.empty() && name.size() > UINT8_MAX)
    throw Error(Failure::kUsage, "SOCKS cannot carry a name of over 255 bytes");
  PeersFile file(own);
  const std::string subject = printable(tunnel) + ": ";
  bool is_listed = false;
  for (const keys::NamedKey& other : file.listed) {
    const bool is_same_host = reaches(name, other.name, own) || reaches(other.name, name, own);
    if (other.key != peer.key && !goes_by(other, name) && !is_same_host) continue;
    is_listed = other.key == peer.key && other.name == name && other.options == peer.options;
    if (is_listed) break;
    const std::string known = other.name.empty() ? keys::to_text(other.key) : printable(other.name);
    const std::string cause = other.key != peer.key ? "the name " + known + " is taken by another key"
                              : other.name == name  ? known + " is listed with other options"
                                                    : "that key is already listed as " + known;
    throw Error(Failure::kUsage, subject + cause, "revoke that peer first, if this is to replace it");
  }
  if (!is_listed) {
    require_servers(own, file.listed.size() + 1);
    const char* newline = file.text.find("\r\n") != std::string::npos ? "\r\n" : "\n";
    if (!file.text.empty() && !file.text.ends_with('\n')) file.text += newline;
    file.text += line + newline;
    if (file.text.size() > keys::kMaxKeyFileSize)
      throw Error(Failure::kUsage, printable(file.path) + ": it would pass the limit of 4 MiB");
    file.directory.write(file.path, as_bytes(file.text));
  }
  print(subject +
        (is_listed ? name + " is listed already; nothing changed"
                   : "listed " + name + " in " + printable(file.path)) +
        "\n");
  reload_if_running(*this, own);
}

void Admission::revoke(const std::string& given) const {
  if (given.empty()) throw Error(Failure::kUsage, "the peer's name is empty");
  Files files(Files::Kinds::kAny);
  const Config config = at("nobody was revoked", [&] { return load_config(source, files); });
  const TunnelConfig& own = tunnel_with_file(config, tunnel);
  const PeersFile file = at("nobody was revoked", [&] { return PeersFile(own); });
  const std::string name = meant_by(given, own, file.listed);
  std::set<keys::PublicKey> revoked;
  for (const keys::NamedKey& peer : file.listed) {
    if (goes_by(peer, name)) revoked.insert(peer.key);
  }
  const auto names_it = [&](const Listed& listed) {
    return std::ranges::any_of(
        listed, [&](const auto& peer) { return revoked.contains(peer.key) || goes_by(peer, name); });
  };

  const auto [kept, removed] = without(file.text, names_it);
  if (removed != 0) {
    require_servers(own, file.listed.size() - removed);
    file.directory.write(file.path, as_bytes(kept));
    try {
      RevokedNames(file).add(given);
    } catch (const Error& error) {
      print(std::string("warning: a second run will take this name for a mistake: ") + error.what() + "\n");
    }
  }
  const std::string subject = printable(tunnel) + ": ";
  print(subject +
        (removed != 0 ? "removed " + counted(removed, "line") + " from " + printable(file.path)
                      : printable(file.path) + " does not list " + printable(name) + "; nothing changed") +
        "\n");

  std::map<std::string, std::string> verdicts;  // on each file, however many tunnels name it
  const std::string still = "still admits " + printable(name);
  for (const TunnelConfig& other : config.tunnels) {
    if (&other == &own) continue;
    std::string verdict = other.peers && names_it(*other.peers) ? still : "";
    if (verdict.empty() && other.peers_file) {
      const auto [entry, is_new] = verdicts.try_emplace(other.peers_file->value);
      try {
        if (is_new && names_it(keys::parse_public_keys(files.key_file(path_of(entry->first)))))
          entry->second = still;
      } catch (const Error& error) {
        entry->second = std::string("could not be checked: ") + error.what();
      }
      verdict = entry->second;
    }
    if (!verdict.empty()) print("warning: tunnel " + printable(other.name) + " " + verdict + "\n");
  }
  reload_if_running(*this, own);
  // A key has a checksum, so it cannot be mistyped.
  if (revoked.empty() && keys::find_keys(given).empty() && !RevokedNames(file).contains(given)) {
    throw Error(Failure::kUsage, "nobody was revoked, since no peer is called " + printable(name),
                "`gcmcryptd peers` lists their names");
  }
  if (own.peers && names_it(*own.peers))
    throw Error(Failure::kUsage, own.where + ": `peers` " + still, "remove the key there too, and reload");
}

}  // namespace gcmcrypt::daemon
