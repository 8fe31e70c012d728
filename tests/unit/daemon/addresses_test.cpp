#include <gtest/gtest.h>

#include "base/error.h"
#include "base/text.h"
#include "net/destination.h"
#include "net/network.h"
#include "net/proxy_header.h"

namespace gcmcrypt::net {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using Stage = Destination::Stage;

Address address(const char* text) { return parse_endpoint(text).address; }

TEST(Networks, HoldWhatTheirPrefixCovers) {
  const std::tuple<const char*, const char*, bool> cases[] = {{"10.0.0.0/9", "10.127.255.255:1", true},
                                                              {"10.0.0.0/9", "10.128.0.0:1", false},
                                                              {"192.0.2.1", "192.0.2.1:1", true},
                                                              {"192.0.2.1", "192.0.2.0:1", false},
                                                              {"0.0.0.0/0", "[::ffff:1.2.3.4]:1", true},
                                                              {"0.0.0.0/0", "[::1]:1", false},
                                                              {"::/0", "1.2.3.4:1", false},
                                                              {"::/0", "unix:/x", false},
                                                              {"2001:db8::/31", "[2001:db9::1]:1", true},
                                                              {"2001:db8::/32", "[2001:db9::1]:1", false}};
  for (const auto& [network, text, expected] : cases)
    EXPECT_EQ(parse_network(network).contains(address(text)), expected) << network << " " << text;
  for (const char* bad :
       {"", "10/8", "10.0.0.0/", "10.0.0.0/33", "10.0.0.0/-1", "::/129", "host", "fe80::1%lo"})
    EXPECT_THROW(parse_network(bad), Error) << bad;
}

TEST(Zones, NeedNoInterfaceUntilTheyAreUsed) {
  const Endpoint endpoint = parse_endpoint("[FE80::0:7%nonesuch0]:7000");
  EXPECT_EQ(endpoint.text(), "[fe80::7%nonesuch0]:7000");
  EXPECT_THROW(endpoint.current_address(), Error);
  EXPECT_EQ(parse_endpoint("[fe80::7%lo]:7000").current_address().text(), "[fe80::7%lo]:7000");
}

const std::string kSignature = "\r\n\r\n\0\r\nQUIT\n"s;

std::string source_in(const std::string& header) {
  const ProxyHeader parsed = parse_proxy_header(as_bytes(header + "GCMT")).value_or(ProxyHeader());
  EXPECT_EQ(parsed.size, header.size());
  const auto source = source_of(parsed.origin);
  return source ? source->text() : "none";
}

TEST(ProxyHeader, IsReadInBothVersions) {
  EXPECT_EQ(source_in("PROXY TCP4 192.0.2.7 192.0.2.1 51234 443\r\n"), "192.0.2.7:51234");
  EXPECT_EQ(source_in("PROXY TCP6 2001:db8::7 ::1 1 2\r\n"), "[2001:db8::7]:1");
  EXPECT_EQ(source_in("PROXY UNKNOWN whatever it likes\r\n"), "none");
  const std::string addresses = "\xc0\0\2\7\xc0\0\2\1\1\2\0\3"s;
  EXPECT_EQ(source_in(kSignature + "\x21\x11\0\x0f"s + addresses + "\4\0\0"s), "192.0.2.7:258");
  EXPECT_EQ(source_in(kSignature + "\x20\x11\0\x0c"s + addresses), "none");
}

TEST(ProxyHeader, IsRefusedIfMalformed) {
  for (const std::string& bad :
       {"G"s, "PROXY TCP4 192.0.2.7 192.0.2.1 1\r\n"s, "PROXY TCP4 ::1 ::1 1 2\r\n"s,
        "PROXY UDP4 1.1.1.1 1.1.1.1 1 2\r\n"s, "PROXY TCP4 1.1.1.1 1.1.1.1 1 65536\r\n"s,
        "PROXY TCP4 1.1.1.1\0x 1.1.1.1 1 2\r\n"s, "PROXY " + std::string(101, 'x'),
        kSignature + "\x11\x11\0\0"s, kSignature + "\x21\x11\0\1x"s, kSignature + "\x21\x11\x10\0"s})
    EXPECT_THROW(parse_proxy_header(as_bytes(bad)), Error) << printable(bad);
}

TEST(ProxyHeader, SaysLocalWithoutAnAddress) {
  EXPECT_EQ(as_text(proxy_header({})), kSignature + "\x20\0\0\0"s);
}

TEST(PassOver, LetsOneCallerTryAndDoublesOnlyThen) {
  PassOver pass_over;
  auto now = PassOver::Clock::now();
  for (const auto period : {2s, 4s, 8s, 16s, 32s, 32s}) {
    for (int together = 0; together < 3; ++together) pass_over.note_failure(now);
    EXPECT_FALSE(pass_over.may_try(now + period - 1ms));
    now += period;
    ASSERT_TRUE(pass_over.may_try(now));
    pass_over.note_try(now);
    EXPECT_FALSE(pass_over.may_try(now));
  }
  pass_over.note_success();
  EXPECT_TRUE(pass_over.is_up() && pass_over.may_try(now));
}

TEST(Destination, PrefersWhatWorksAndASpareDoesNotMendATarget) {
  const Address first = address("127.0.0.1:1");
  const Address second = address("127.0.0.1:2");
  Destination destination({parse_endpoint("127.0.0.1:1"), parse_endpoint("127.0.0.1:2")});
  EXPECT_EQ(destination.choose({}), first);
  EXPECT_EQ(destination.choose({first}), second);
  EXPECT_FALSE(destination.choose({first, second}));

  destination.note_failure(first, Stage::kHandshake, "");
  EXPECT_EQ(destination.choose({second}), first);
  destination.note_success(first, Stage::kHandshake);
  EXPECT_TRUE(destination.health().at(0).up);
  destination.note_failure(first, Stage::kTarget, "");
  destination.note_success(first, Stage::kHandshake);
  EXPECT_FALSE(destination.health().at(0).up);
  destination.note_success(first, Stage::kTarget);
  EXPECT_EQ(destination.choose({}), first);
}

}  // namespace
}  // namespace gcmcrypt::net
