// The configuration of agents, relays, lists and shared ports, and of a tunnel from flags.
#include <gtest/gtest.h>

#include "daemon/config/config.h"

namespace gcmcrypt::daemon {
namespace {

using namespace std::chrono_literals;
using testing::IsSubstring;

std::string table(const std::string& name, const std::string& mode, const std::string& rest) {
  return "[[tunnel]]\nname = '" + name + "'\nmode = '" + mode + "'\nkeys = 'k'\n" + rest + "\n";
}

const std::string kAgentTable =
    table("a", "agent", "relay = ['r.example:1', '[::1]:2']\nconnect = 'unix:/t'");
const std::string kRelayTable = table("r", "relay", "listen = '0.0.0.0:7000'\nexpose = '127.0.0.1:80'");
const std::string kServerTable = table("s", "server", "listen = '0.0.0.0:7000'\nconnect = 'unix:/t'");
const std::string kClientTable = table("c", "client", "listen = 'unix:/c'\nconnect = ['b:1', 'a:1']");

TunnelConfig last_tunnel(const std::string& text) {
  return parse_config(as_bytes(text), "x.toml").tunnels.back();
}

template <class Work>
std::string refusal_of(Work work) try {
  work();
  return "accepted";
} catch (const Error& error) {
  return error.failure() == Failure::kUsage ? error.what() : "not a usage error";
}

TEST(Modes, HaveTheirAddressesAndDefaults) {
  EXPECT_EQ(last_tunnel(kAgentTable).relays.at(1).text(), "[::1]:2");
  EXPECT_EQ(last_tunnel(kAgentTable).spare_connections, 4U);
  EXPECT_EQ(last_tunnel(kRelayTable).expose.at(0).value.text(), "127.0.0.1:80");
  EXPECT_EQ(last_tunnel(kClientTable).connect.at(0).text(), "b:1");
  EXPECT_EQ(last_tunnel(kClientTable).spare_connections, 0U);
  EXPECT_EQ(last_tunnel(kClientTable).post_quantum, PostQuantum::kPrefer);
  EXPECT_EQ(last_tunnel(kClientTable + "post_quantum = 'require'").post_quantum, PostQuantum::kRequire);
  EXPECT_EQ(last_tunnel(kClientTable + "post_quantum = 'off'").post_quantum, PostQuantum::kOff);
  EXPECT_EQ(last_tunnel(kServerTable + kRelayTable + "service = 'web'").listen.at(0).value.text(),
            "0.0.0.0:7000");
  EXPECT_NO_THROW(last_tunnel(table("c", "client", "listen = 'unix:/c'\nconnect = '[fe80::7%absent0]:1'")));
}

TEST(Modes, PeerTimeoutAndHeartbeatFollowEachOther) {
  EXPECT_FALSE(last_tunnel(kServerTable).peer_timeout);
  EXPECT_EQ(last_tunnel(kServerTable + "heartbeat = 2").peer_timeout, 8s);
  EXPECT_EQ(last_tunnel(kServerTable + "heartbeat = 2\npeer_timeout = '1m'").peer_timeout, 60s);
  EXPECT_EQ(last_tunnel(kServerTable + "peer_timeout = 8").timeouts.heartbeat_seconds, 2);
  EXPECT_EQ(last_tunnel(kServerTable + "peer_timeout = '1d'").timeouts.heartbeat_seconds, 15);
}

TEST(Modes, ErrorsNameLineAndCause) {
  const std::string shared = kServerTable + kRelayTable + "service = 'web'\n";
  const std::pair<std::string, const char*> bad[] = {
      {kAgentTable + "listen = 'unix:/x'", ":7: listen is not for mode \"agent\""},
      {kRelayTable + "connect = 'a:1'", ":7: connect is not for mode \"relay\""},
      {kServerTable + "spare_connections = 1", "is not for mode \"server\""},
      {kClientTable + "accept_proxy_from = '::1'", "is not for mode \"client\""},
      {kRelayTable + "proxy_protocol = 'peer'", "is for servers only"},
      {table("a", "agent", "connect = 'a:1'"), "tunnel needs \"relay\""},
      {table("r", "relay", "listen = 'unix:/r'\nexpose = '0.0.0.0:80'"),
       ":6: expose on 0.0.0.0:80 would let"},
      {table("r", "relay", "listen = 'unix:/r'\nexpose = 'unix:/r'"), ":6: expose on unix:/r clashes"},
      {table("a", "agent", "relay = []\nconnect = 'a:1'"), "relay needs at least one address"},
      {table("a", "agent", "relay = ['a:1', 'a:1']\nconnect = 'b:1'"), "relay has a:1 twice"},
      {table("r", "relay", "listen = 'unix:/r'\nsocks = '0.0.0.0:80'"), ":6: socks on 0.0.0.0:80 would let"},
      {kRelayTable + "socks = '127.0.0.1:80'", "clashes"},
      {kServerTable + "socks = 'unix:/s'", "socks is not for mode \"server\""},
      {kServerTable + "ports = { 22 = 'a:1' }", "ports is not for mode \"server\""},
      {kAgentTable + "ports = {}", ":7: ports must be a table of ports"},
      {kAgentTable + "ports = [22]", "ports must be a table of ports"},
      {kAgentTable + "ports = { 0 = 'a:1' }", "\"0\", which is not a port"},
      {kAgentTable + "ports = { 022 = 'a:1' }", "\"022\", which is not a port"},
      {kAgentTable + "ports = { 65536 = 'a:1' }", "which is not a port"},
      {kAgentTable + "ports = { 22 = 22 }", "ports needs a host and a port"},
      {kAgentTable + "spare_connections = 0", "from 1 to 1024"},
      {kClientTable + "spare_connections = 1025", "from 0 to 1024"},
      {kClientTable + "post_quantum = true", "must be one of \"prefer\", \"require\", \"off\""},
      {kServerTable + "heartbeat = 0\npeer_timeout = 9", ":8: peer_timeout needs a heartbeat"},
      {kServerTable + "heartbeat = 9\npeer_timeout = 9", "longer than the heartbeat of 9s"},
      {kServerTable + "accept_proxy_from = ['balancer']", "x.toml:7: "},
      {kServerTable + "watch = true", "it belongs under [daemon]"},
      {kServerTable + kRelayTable, ":11: listen on 0.0.0.0:7000 clashes with x.toml:5"},
      {shared + "max_handshakes = 5", "shared with x.toml:5, so the two must agree on max_handshakes"},
      {shared + "handshake_timeout = 5", "must agree on handshake_timeout"},
      {shared + "accept_proxy_from = '10.0.0.0/8'", "must agree on accept_proxy_from"},
      {kClientTable + table("d", "client", "listen = 'unix:/c'\nconnect = 'a:1'\nservice = 'd'"), "clashes"},
  };
  for (const auto& entry : bad)
    EXPECT_PRED_FORMAT2(IsSubstring, entry.second, refusal_of([&] { last_tunnel(entry.first); }));
}

TEST(Assignments, MakeOneTunnel) {
  std::vector<Assignment> flags = {{"mode", "server"},
                                   {"listen", "[::1]:7000"},
                                   {"listen", "unix:s"},
                                   {"connect", "a:1"},
                                   {"keys", "1"},
                                   {"threads", "3", true},
                                   {"log_format", "json", true},
                                   {"socket_mode", "0660", true},
                                   {"accept_proxy_from", "['::1', '10.0.0.1']", true}};
  const Config config = parse_config(flags);
  EXPECT_EQ(config.daemon.threads, 3U);
  EXPECT_EQ(config.daemon.log_format, LogFormat::kJson);
  const TunnelConfig& tunnel = config.tunnels.at(0);
  EXPECT_EQ(tunnel.name, "server");
  EXPECT_EQ(tunnel.listen.size(), 2U);
  EXPECT_EQ(tunnel.keys.at(0).value, "./1");
  EXPECT_EQ(tunnel.socket_mode, 0660U);
  EXPECT_EQ(tunnel.accept_proxy_from.size(), 2U);

  flags.push_back({"hartbeat", "5", true});
  EXPECT_EQ(refusal_of([&] { parse_config(flags); }),
            "the command line: unknown key \"hartbeat\"; did you mean \"heartbeat\"?");
  flags.back() = {"heartbeat", "5\nname = 'x'", true};
  EXPECT_EQ(refusal_of([&] { parse_config(flags); }),
            "the command line: heartbeat must be a duration, such as \"30s\"");
}

}  // namespace
}  // namespace gcmcrypt::daemon
