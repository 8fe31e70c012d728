#include "daemon/setup/init.h"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/path.h"
#include "base/text.h"
#include "daemon/control/control_client.h"
#include "daemon/setup/locked_directory.h"

namespace gcmcrypt::daemon {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kInclude = "include = [\"conf.d/*.toml\"]\n";

bool is_plain(std::string_view word, std::string_view also) {
  const auto fits = [&](char c) {
    return std::isalnum(static_cast<uint8_t>(c)) != 0 || also.find(c) != also.npos;
  };
  return !word.empty() && std::ranges::all_of(word, fits);
}

std::string for_shell(const std::string& word) {
  if (is_plain(word, "-_.:/=")) return word;
  std::string quoted = "'";
  for (const char c : printable(word)) quoted += c == '\'' ? "'\\''" : std::string{c};
  return quoted + "'";
}

std::string host_name() {
  char name[256] = "";
  gethostname(name, sizeof name - 1);
  return name;
}

// The service must be able to enter it, whatever the umask.
void make_directory(const std::string& path) {
  const mode_t mask = umask(0);
  const bool exists = mkdir(path.c_str(), 0755) == 0 || errno == EEXIST;
  umask(mask);
  if (!exists) throw file_error(path, "cannot create");
}

// Both ends give a tunnel one name, unless a client is named after the device that it asks a proxy for.
std::string admit_command(const TunnelConfig& config, const std::string& key) {
  const std::string_view host =
      config.mode == TunnelMode::kClient ? config.connect.front().address.name() : "";
  const std::string operands = " " + for_shell(host_name()) + " " + key;
  if (host != config.name && !host.starts_with(config.name + "."))
    return "gcmcryptd admit " + config.name + operands;
  return "# (TUNNEL is the name of the server's tunnel there.)\ngcmcryptd admit TUNNEL" + operands;
}

// `own` is empty with a shared key.
std::string command_for_other_end(const TunnelConfig& config, const std::vector<keys::SecretKey>& own) {
  using Kind = net::Endpoint::Kind;
  // A client uses its first key, and a server that is rotating has the new one last.
  if (config.initiates())
    return own.empty() ? "" : admit_command(config, keys::to_text(own.front().public_key()));
  const net::Endpoint& listen = config.listen.front().value;
  const bool is_named = listen.kind == Kind::kSystemd || listen.address.is_wildcard();
  const std::string here = for_shell(
      is_named ? host_name() + ":" + std::to_string(listen.port != 0 ? listen.port : 7000) : listen.text());
  const bool is_relay = config.mode == TunnelMode::kRelay;
  unsigned port = config.connect.empty() ? 0 : config.connect.front().port;
  if (!config.expose.empty()) port = config.expose.front().value.port;
  // The service may not listen on a low port.
  if (port == 0 || (!is_relay && port < 1024)) port += 10000;
  const std::string there = (config.is_udp ? "udp:127.0.0.1:" : "127.0.0.1:") + std::to_string(port);
  const std::string published = (config.expose.empty() ? "" : " --connect " + there) +
                                (config.socks.empty() ? "" : " --set 'ports={22=\"127.0.0.1:22\"}'");
  return "gcmcryptd init " + config.name +
         (is_relay ? " --mode agent --relay " + here + published
                   : " --mode client --listen " + there + " --connect " + here) +
         (config.service.empty() ? "" : " --set " + for_shell("service=" + toml_string(config.service))) +
         (own.empty() ? " --key " + for_shell(name_of(config.keys.front().value))
                      : " --peer " + for_shell(keys::to_text(own.back().public_key()) + " " + host_name()));
}

// The files as they are to be. They are loaded as the daemon would load them before any is written.
class Plan {
 public:
  Plan(const std::string& name, const ConfigSource& source)
      : main_(fs::absolute(source.path).lexically_normal()),
        directory_(directory_of(main_)),
        own_(beside("conf.d/" + name + ".toml")) {
    std::vector<Assignment> flags = {{"name", name}};
    std::string peers;
    for (Assignment flag : source.assignments) {
      if (flag.typed && (flag.key == "name" || flag.key == "keys" || flag.key.starts_with("peers")))
        throw Error(Failure::kUsage, "init takes no --set " + printable(flag.key),
                    "it has NAME, --key and --peer");
      // A flag's path starts from the working directory, and a file's from its own.
      if (flag.key == "keys") flag.value = fs::absolute(flag.value);
      if (flag.value.starts_with("unix:") && flag.value != "unix:")
        flag.value = "unix:" + fs::absolute(flag.value.substr(5)).string();
      if (flag.key != "peers") {
        flags.push_back(flag);
      } else {
        peers_.push_back(keys::parse_peer(flag.value, "--peer").key);
        if (printable(flag.value) != flag.value)
          throw Error(Failure::kUsage, "--peer: not a public key on one line");
        peers += flag.value + "\n";
      }
    }
    if (std::ranges::count(flags, "keys", &Assignment::key) == 0) {
      flags.push_back({"keys", beside(name + ".key")});
      add_key(beside(name + ".key"));
    }
    const std::string key = std::ranges::find(flags, "keys", &Assignment::key)->value;
    const auto secret = keys::parse_secret_keys(files_.key_file(key)).secret;
    if (!secret.empty() || !peers.empty()) {
      flags.push_back({"peers_file", beside(name + ".peers")});
      add_unless_there(beside(name + ".peers"), as_bytes(peers));
    }
    const std::string text = format_tunnel(flags);
    if (!add_unless_there(own_, as_bytes(text)) && as_text(files_.config(own_)) != text) {
      throw Error(Failure::kUsage, printable(own_) + ": it exists, with other settings",
                  "edit it, or choose another name");
    }
    command_ = command_for_other_end(check(), secret);
  }

  std::string carry_out(const LockedDirectory& directory) {
    std::string report;
    for (const auto& [path, is_secret] : new_files_) {
      if (path == own_) make_directory(directory_of(own_));
      const bool exists = status_of(path, Links::kFollow).has_value();
      directory.write(exists ? real_path(path) : path, files_.config(path), is_secret);
      report += "# Wrote " + printable(path) + ".\n";
    }
    report += new_files_.empty() ? "# Nothing changed.\n" : "# Start the daemon, or reload it if it runs.\n";
    return command_.empty() ? report : report + "# At the other end, run:\n" + command_ + "\n";
  }

 private:
  std::string beside(const std::string& name) const { return join_path(directory_, name); }

  void add(const std::string& path, ByteView content, bool is_secret = false) {
    files_.assume(path, content);
    new_files_.emplace_back(path, is_secret);
  }

  bool add_unless_there(const std::string& path, ByteView content, bool is_secret = false) {
    const bool is_new = !status_of(path, Links::kKeep);
    if (is_new) add(path, content, is_secret);
    return is_new;
  }

  void add_key(const std::string& path) {
    const keys::AnyKey key = keys::AnyKey::generate(keys::kX25519Key);
    SecretBytes text;
    append(text, as_bytes("# public key: " + keys::public_text(key) + "\n"));
    append(text, keys::to_text(key));
    text.push_back('\n');
    add_unless_there(path, text, true);
  }

  // Has the main file include the tunnel's, unless it includes anything already.
  void add_include() {
    const std::string control =
        "control = " + toml_string(fs::path(main_).stem().string() + ".control") + "\n";
    const bool is_new = !status_of(main_, Links::kKeep);
    if (!is_new && has_include(files_.config(main_), main_)) return;
    std::string text = is_new ? "[daemon]\n" + (default_control_directory(main_) ? "" : control)
                              : std::string(as_text(decode_text(files_.config(main_)).value()));
    if (!text.ends_with('\n')) text += '\n';
    size_t table = ("\n" + text).find("\n[daemon]");
    if (table == std::string::npos) {
      table = text.size() + 1;
      text += "\n[daemon]\n";
    }
    const size_t place = text.find('\n', table) + 1;
    add(main_, as_bytes(text.insert(place, kInclude)));
    // They may be another instance's.
    for (const auto& [path, content] : files_.configs(directory_, "conf.d/*.toml")) {
      if (path != own_)
        throw Error(Failure::kUsage, printable(main_) + " would then include " + printable(path) + " too",
                    "if it should, add " + std::string(trim(kInclude)) + " under [daemon]");
    }
  }

  // Returns the tunnel as the daemon will read it.
  TunnelConfig check() {
    add_include();
    const auto with_own = [&](const std::string& directory, const std::string& pattern) {
      auto found = files_.configs(directory, pattern);
      const fs::path whole = (fs::path(directory) / pattern).lexically_normal();
      if (fnmatch(whole.c_str(), own_.c_str(), FNM_PATHNAME) == 0) found[own_] = files_.config(own_);
      return found;
    };
    const Config all = parse_config(files_.config(main_), main_, with_own);
    Config own = parse_config(files_.config(own_), own_);
    if (std::ranges::count(all.tunnels, own.tunnels.front().where, &TunnelConfig::where) == 0) {
      throw Error(Failure::kUsage, printable(main_) + ": it does not include " + printable(own_),
                  "add \"conf.d/*.toml\" to `include` under [daemon]");
    }
    // The other tunnels' keys may be credentials, which a shell cannot see.
    const Settings settings = load_settings(std::move(own), files_);
    const Tunnel& tunnel = settings.tunnels.front();
    if (settings.unusable_keys != 0 ||
        std::ranges::any_of(peers_, [&](const auto& key) { return tunnel.peers.find(key) == nullptr; })) {
      throw Error(Failure::kUsage,
                  printable(tunnel.config.peers_file->value) + ": it would not admit every --peer",
                  "a list that exists is left as it is; `gcmcryptd admit` adds to it");
    }
    return tunnel.config;
  }

  std::string main_;
  std::string directory_;
  std::string own_;
  Files files_{Files::Kinds::kRegular};
  // Each comes after those that it names, and says whether it is secret.
  std::vector<std::pair<std::string, bool>> new_files_;
  std::vector<keys::PublicKey> peers_;
  std::string command_;
};

}  // namespace

std::string init_tunnel(const std::string& name, const ConfigSource& source) {
  if (!is_plain(name, "-_.") || name[0] == '.' || name[0] == '-' || name.size() > 200)
    throw Error(Failure::kUsage, "\"" + printable(name) + "\" cannot name a file",
                "use letters, digits, -, _ and .");
  const std::string directory = directory_of(source.path);
  if (!status_of(directory, Links::kFollow)) {
    const Plan trial(name, source);
    make_directory(directory);
  }
  const LockedDirectory locked(directory);
  return Plan(name, source).carry_out(locked);
}

}  // namespace gcmcrypt::daemon
