#include "daemon/config/restriction.h"

#include <gtest/gtest.h>

#include "base/error.h"
#include "net/endpoint.h"

namespace gcmcrypt::daemon {
namespace {

TEST(Restriction, MatchesCallersOfEveryFamily) {
  const std::tuple<std::string, const char*, bool> cases[] = {{"2001:db8::/32", "[2001:db8::7]:1", true},
                                                              {"2001:DB8::*", "[2001:db8::7]:1", true},
                                                              {"2001:0db8:0::7", "[2001:db8::7]:1", true},
                                                              {"!2001:db8::7,::/0", "[2001:db8::7]:1", false},
                                                              {"0.0.0.0/0", "[2001:db8::7]:1", false},
                                                              {"192.0.2.*", "[::ffff:192.0.2.7]:1", true},
                                                              {"*,!192.0.2.7", "[::ffff:192.0.2.7]:1", false},
                                                              {"192.0.2.?", "192.0.2.17:1", false},
                                                              {"*.example,192.0.2.7", "192.0.2.7:1", true},
                                                              {"192.0.2.[0-9]", "192.0.2.7:1", false},
                                                              {"127.0.0.1,::1", "unix:/x", false},
                                                              {"*", "unix:/x", true}};
  for (const auto& [patterns, caller, expected] : cases) {
    EXPECT_EQ(Restriction("from=\"" + patterns + "\"").allows(net::parse_endpoint(caller).address), expected)
        << patterns << " " << caller;
  }
}

TEST(Restriction, ReadsATimeInTheSystemsZoneOrInUtc) {
  setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
  const std::pair<std::string, time_t> cases[] = {{"20300101Z", 1893456000},
                                                  {"203001010102utc", 1893456000 + 3720},
                                                  {"20300101010203z", 1893456000 + 3723},
                                                  {"20300101", 1893456000 - 3600},
                                                  {"20300701", 1909094400 - 7200}};
  for (const auto& [text, expected] : cases)
    EXPECT_EQ(Restriction("expiry-time=\"" + text + "\"").expiry(), expected) << text;
  unsetenv("TZ");
  EXPECT_EQ(Restriction(R"(restrict,No-X11-Forwarding,environment="A=\",b",pty)").expiry(),
            Restriction::kNever);
}

TEST(Restriction, RefusesWhatItCannotEnforceOrRead) {
  for (const char* options :
       {R"(command="x")", R"(permitopen="a:1")", R"(permitlisten="1")", R"(principals="a")", R"(tunnel="0")",
        "no-such-thing", "from", "from=", R"(from=")", R"(from="")", R"(from="*"x)", R"(from="!")",
        R"(from="10.0.0.0/33")", R"(from="*,!127.1")", R"(expiry-time="")", R"(expiry-time="20301301")",
        R"(expiry-time="2030010125")", R"(expiry-time="203001012500")", R"(expiry-time="20300101 ")"})
    EXPECT_THROW(Restriction{options}, Error) << options;
}

}  // namespace
}  // namespace gcmcrypt::daemon
