#include <gtest/gtest.h>

#include "app/duration.h"
#include "base/text.h"
#include "daemon/config/config.h"
#include "daemon/control/requests.h"
#include "daemon/peers/descriptor_pool.h"
#include "net/proxy_header.h"

namespace gcmcrypt::daemon {
namespace {

using namespace std::chrono_literals;

template <class Work>
void expect_refusal(const std::string& text, Work work) {
  try {
    work();
    ADD_FAILURE() << "accepted, instead of: " << text;
  } catch (const Error& error) {
    EXPECT_EQ(error.failure(), Failure::kUsage);
    EXPECT_NE(std::string(error.what()).find(text), std::string::npos) << error.what() << "\nlacks: " << text;
  }
}

TEST(Durations, TakeUnitsOrSeconds) {
  const std::pair<const char*, std::chrono::milliseconds> good[] = {
      {"250ms", 250ms}, {"1.5s", 1500ms}, {" 2 m ", 2min}, {"1h30m", 90min},
      {"1d", 24h},      {"7", 7s},        {"0s", 0s}};
  for (const auto& [text, value] : good) EXPECT_EQ(parse_duration(text), value) << text;
  for (const char* text :
       {"", "s", "-1s", "1x", "1sec", "1h30", "1,5s", "1e3s", "nan", "infs", "0.1ms", "9999999d"}) {
    EXPECT_FALSE(parse_duration(text)) << text;
  }
}

TEST(Endpoints, HaveOneSpelling) {
  const std::pair<const char*, const char*> good[] = {
      {" 127.0.0.1:80 ", "127.0.0.1:80"},   {"[0:0::1]:65535", "[::1]:65535"},
      {"db-1.example:1", "db-1.example:1"}, {"unix:a b", "unix:/etc/a b"},
      {"unix:/run/x", "unix:/run/x"},       {"systemd:in", "systemd:in"}};
  for (const auto& [text, spelling] : good) EXPECT_EQ(net::parse_endpoint(text, "/etc").text(), spelling);
}

TEST(Endpoints, MistakesAreNamed) {
  const std::pair<std::string, const char*> bad[] = {
      {"7000", "a host and a port"},  {"[::1]", "a host and a port"},
      {":7000", "host is missing"},   {"a:0", "1 to 65535"},
      {"a:65536", "1 to 65535"},      {"a:http", "1 to 65535"},
      {"::1:7000", "needs brackets"}, {"10.1:80", "neither"},
      {"1.2.3.256:80", "neither"},    {"[name]:80", "neither"},
      {"a b:80", "neither"},          {"tcp://a:80", "URL"},
      {"/run/x", "needs \"unix:\""},  {"unix:", "path is missing"},
      {"unix:@x", "abstract"},        {"unix:/" + std::string(107, 'x'), "at most 107 bytes"}};
  for (const auto& entry : bad) expect_refusal(entry.second, [&] { net::parse_endpoint(entry.first); });
}

TEST(ProxyHeader, CarriesIpv6AndUnwrapsMappedIpv4) {
  const auto after_signature = [](const char* source, const char* destination) {
    const Bytes header = net::proxy_header(
        net::origin_of(net::parse_endpoint(source).address, net::parse_endpoint(destination).address));
    return to_hex(ByteView(header).subspan(12));
  };
  EXPECT_EQ(after_signature("[2001:db8::1]:258", "[::2]:3"),
            "21210024"
            "20010db8000000000000000000000001"
            "00000000000000000000000000000002"
            "01020003");
  EXPECT_EQ(after_signature("[::ffff:192.0.2.1]:258", "[::ffff:192.0.2.2]:3"),
            "2111000cc0000201c000020201020003");
}

const std::string kServerFile = R"([[tunnel]]
name = "db"
mode = "server"
listen = "0.0.0.0:7000"
connect = "127.0.0.1:5432"
keys = ["db.key", "credential:next"]
)";

Config parse(const std::string& text) { return parse_config(as_bytes(text), "/etc/x.toml"); }

std::string changed(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

TEST(Config, HasTheDocumentedDefaults) {
  const Config config = parse(kServerFile);
  EXPECT_EQ(config.daemon.threads, 0U);
  EXPECT_FALSE(config.daemon.control || config.daemon.metrics);
  EXPECT_EQ(config.daemon.drain_timeout, 30s);
  const TunnelConfig& tunnel = config.tunnels.at(0);
  EXPECT_EQ(tunnel.keys.at(0).value, "/etc/db.key");
  EXPECT_EQ(tunnel.keys.at(1).value, "credential:next");
  EXPECT_EQ(tunnel.max_connections, 16384U);
  EXPECT_EQ(tunnel.max_handshakes, 1024U);
  EXPECT_EQ(tunnel.timeouts.handshake, 10s);
  EXPECT_EQ(tunnel.timeouts.connect, 10s);
  EXPECT_EQ(tunnel.timeouts.heartbeat_seconds, 15);
  EXPECT_EQ(tunnel.timeouts.idle, 0s);
  EXPECT_EQ(tunnel.socket_mode, 0600U);
}

TEST(Config, NumbersAreSeconds) {
  const tunnel::Timeouts timeouts =
      parse(kServerFile + "idle_timeout = 90\nconnect_timeout = 0.5").tunnels.at(0).timeouts;
  EXPECT_EQ(timeouts.idle, 90s);
  EXPECT_EQ(timeouts.connect, 500ms);
}

TEST(Config, AClientStaysLocalUnlessAllowed) {
  const std::string client = changed(kServerFile, "server", "client");
  expect_refusal("x.toml:4: listen on 0.0.0.0:7000 would let other machines", [&] { parse(client); });
  EXPECT_NO_THROW(parse(client + "allow_remote_plaintext = true"));
  for (const char* local : {"127.9.9.9:1", "[::1]:1", "localhost:1", "unix:s"}) {
    EXPECT_NO_THROW(parse(changed(client, "0.0.0.0:7000", local))) << local;
  }
}

TEST(Config, ErrorsNameLineAndCause) {
  const std::pair<std::string, const char*> bad[] = {
      {"", "x.toml: there is no [[tunnel]]"},
      {changed(kServerFile, "[[tunnel]]", "[tunnel]"), ":1: tunnel needs double brackets"},
      {changed(kServerFile, "[[tunnel]]", "[[tunnels]]"),
       ":1: unknown key \"tunnels\"; did you mean \"tunnel\"?"},
      {changed(kServerFile, "[[tunnel]]", ""), "it belongs under [[tunnel]]"},
      {changed(kServerFile, "keys", "key"), ":6: unknown key \"key\"; did you mean \"keys\"?"},
      {changed(kServerFile, "name = \"db\"", ""), ":1: tunnel needs \"name\""},
      {changed(kServerFile, "\"server\"", "\"both\""), ":3: mode must be one of \"client\", \"server\""},
      {changed(kServerFile, "\"0.0.0.0:7000\"", "7000"), ":4: listen needs a host and a port"},
      {changed(kServerFile, "0.0.0.0", "db.example"), ":4: listen needs an IP address"},
      {changed(kServerFile, "127.0.0.1:5432", "systemd:x"), ":5: connect cannot be"},
      {changed(kServerFile, "\"db\"", "db"), "x.toml:2: "},
      {kServerFile + "threads = 2", ":7: unknown key \"threads\"; it belongs under [daemon]"},
      {kServerFile + "heartbeat = \"1500ms\"", ":7: heartbeat must be whole seconds"},
      {kServerFile + "heartbeat = \"1d\"", "at most 65535"},
      {kServerFile + "idle_timeout = -1", ":7: idle_timeout must be a duration"},
      {kServerFile + "idle_timeout = true", "must be a duration"},
      {kServerFile + "handshake_timeout = 0", "more than zero"},
      {kServerFile + "max_connections = 0", "from 1 to"},
      {kServerFile + "max_connections = \"5\"", "without quotes"},
      {kServerFile + "socket_mode = 660", "octal digits in quotes"},
      {kServerFile + "peers = [\n\"gcm1abc\"]", "x.toml:8"},
      {kServerFile + "# caf\xe9", ":7: not UTF-8"},
      {kServerFile + kServerFile, ":8: name \"db\" is already used at /etc/x.toml:1"},
      {kServerFile + changed(changed(kServerFile, "db", "other"), "0.0.0.0", "127.0.0.1"),
       "clashes with /etc/x.toml:4"},
      {std::string(kMaxConfigSize + 1, '\n'), "the limit is 1 MiB"},
      {"a = " + std::string(100'000, '['), "x.toml:1: "},
  };
  for (const auto& entry : bad) expect_refusal(entry.second, [&] { parse(entry.first); });

  std::string deep;
  for (int i = 0; i < 300'000; ++i) deep += "a.";
  expect_refusal("dots", [&] { parse(deep + "a = 1"); });
}

TEST(Config, TheControlSocketIsFoundInABrokenFile) {
  for (const char* text : {"[daemon]\ncontrol = 'c'\n", "oops\n[daemon]\n control = 'c' # here\r\n[[",
                           "daemon.control = 'c'\n["}) {
    EXPECT_EQ(find_control(as_bytes(text), "/etc/x.toml").value_or(net::Endpoint()).name, "/etc/c") << text;
  }
  EXPECT_FALSE(find_control(as_bytes("# control = 'c'\n["), "/etc/x.toml"));
}

TEST(Limits, FitTheDescriptorsAndSpareModestTunnels) {
  for (const size_t descriptors : {100U, 1024U, 20'000U, 1'000'000U}) {
    Settings settings;
    settings.tunnels.assign(3, Tunnel{parse(kServerFile).tunnels.at(0)});
    settings.tunnels[0].config.max_connections = 2;
    const Capacity capacity = fit_to_descriptors(settings, descriptors, 2);
    const size_t used = 2 * capacity.connections + capacity.handshakes;
    EXPECT_EQ(settings.tunnels[1].config.max_connections, std::min<size_t>(capacity.connections, 16384));
    EXPECT_LT(used, descriptors - 30);
    EXPECT_EQ(settings.tunnels[0].config.max_connections, 2U);
    EXPECT_EQ(settings.warnings.empty(), descriptors == 1'000'000);
    EXPECT_TRUE(settings.warnings.empty() || used + 250 > descriptors);
  }
}

TEST(Http, NeedsAWholeHeadWithinTheLimit) {
  const std::string request = "HEAD http://host:1/ready?x HTTP/1.1\r\nHost: a\r\n\r\n";
  for (size_t size = 0; size < request.size(); ++size)
    EXPECT_FALSE(parse_http_request(request.substr(0, size)));
  const HttpRequest parsed = parse_http_request(request).value_or(HttpRequest());
  EXPECT_TRUE(parsed.head);
  EXPECT_EQ(parsed.path, "/ready");

  const std::pair<std::string, HttpStatus> bad[] = {
      {"PUT / HTTP/1.1\r\n", HttpStatus::kMethodNotAllowed},
      {"GET /\r\n", HttpStatus::kBadRequest},
      {"PRI * HTTP/2.0\r\n", HttpStatus::kBadRequest},
      {std::string(kMaxRequestSize, 'x'), HttpStatus::kTooLarge}};
  for (const auto& [text, status] : bad)
    EXPECT_EQ(parse_http_request(text).value_or(HttpRequest()).status, status);
}

TEST(Control, RefusesPartsAndJunk) {
  EXPECT_FALSE(parse_control_request("reload"));
  EXPECT_EQ(parse_control_request("reload\r\n"), ControlRequest{Verb::kReload});
  EXPECT_EQ(parse_control_request("reloaded\n"), ControlRequest());
  const ControlRequest peers{.verb = Verb::kPeers, .tunnel = " --json\nreload"};
  EXPECT_EQ(parse_control_request(format_control_request(peers)), peers);
  for (const char* junk : {"peers --tunnel=7\n", "reload --tunnel=74\n"})
    EXPECT_EQ(parse_control_request(junk), ControlRequest());
  EXPECT_EQ(parse_control_request(std::string(kMaxRequestSize, 'x')), ControlRequest());
  for (const char* reply : {"", "0\n", "0\ncut", "9\nx\n", "HTTP/1.1 400\n"})
    EXPECT_FALSE(parse_control_reply(reply));
}

}  // namespace
}  // namespace gcmcrypt::daemon
