// The configuration as a value. Parsing touches no file and no environment.
#pragma once

#include <functional>
#include <map>

#include "base/cpus.h"
#include "daemon/config/tunnel_config.h"
#include "daemon/log.h"

namespace gcmcrypt::daemon {

inline constexpr size_t kMaxConfigSize = kMiB;

struct DaemonConfig {
  unsigned worker_count() const { return threads != 0 ? threads : available_cpus(); }

  unsigned threads = 0;
  std::optional<Located<net::Endpoint>> control;
  std::optional<Located<net::Endpoint>> metrics;
  bool metrics_by_peer = false;
  tunnel::Duration drain_timeout = std::chrono::seconds(30);
  Level log_level = Level::kInfo;
  LogFormat log_format = LogFormat::kText;
  bool log_connections = false;
  bool watch = false;
};

struct Config {
  DaemonConfig daemon;
  std::vector<TunnelConfig> tunnels;
};

// Gives the contents, by path, of the files that a pattern of `include` matches in a directory.
using Includer =
    std::function<std::map<std::string, ByteView>(const std::string& directory, const std::string& pattern)>;

// `path` is for messages and relative names. Throws Failure::kUsage, naming file, line and cause.
Config parse_config(ByteView content, const std::string& path, const Includer& includer = {});

// A key of either table, from the command line. A key that is given again makes a list.
struct Assignment {
  std::string key;
  std::string value;
  bool typed = false;  // the value is read as TOML, if it is that; otherwise it is text
};
inline constexpr std::string_view kCommandLine = "the command line";

// The configuration of one tunnel, which is named after its mode unless `name` is among the keys.
Config parse_config(const std::vector<Assignment>& assignments, const Includer& includer = {});

// For `init`: a file that has the tunnel of those assignments, a text as TOML, and whether a file has
// `include`.
std::string format_tunnel(const std::vector<Assignment>& assignments);
std::string toml_string(const std::string& text);
bool has_include(ByteView content, const std::string& path);

// Finds `control` even in a file that parse_config() refuses: the daemon must get to hear of that file.
std::optional<net::Endpoint> find_control(ByteView content, const std::string& path);

}  // namespace gcmcrypt::daemon
