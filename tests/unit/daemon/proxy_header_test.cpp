#include "net/proxy_header.h"

#include <gtest/gtest.h>

#include "base/error.h"
#include "base/text.h"

namespace gcmcrypt::net {
namespace {

using namespace std::string_literals;

std::string binary(char command, char transport, const std::string& body) {
  return "\r\n\r\n\0\r\nQUIT\n"s + command + transport + '\0' + static_cast<char>(body.size()) + body;
}

tunnel::Origin origin_in(const std::string& header) { return parse_proxy_header(as_bytes(header))->origin; }

TEST(ProxyHeader, KeepsBothAddressesWhenOnlyOneIsMapped) {
  const std::string ipv6 = "\x20\x01\x0d\xb8"s + std::string(11, '\0') + "\7";
  const std::string mapped = std::string(10, '\0') + "\xff\xff\xc0\0\2\1"s;
  EXPECT_EQ(as_text(proxy_header(origin_in("PROXY TCP6 2001:db8::7 ::ffff:192.0.2.1 1 2\r\n"))),
            binary(0x21, 0x21, ipv6 + mapped + "\0\1\0\2"s));
  EXPECT_EQ(as_text(proxy_header(origin_in("PROXY TCP6 ::ffff:192.0.2.1 2001:db8::7 1 2\r\n"))),
            binary(0x21, 0x21, mapped + ipv6 + "\0\1\0\2"s));
}

TEST(ProxyHeader, TakesExactlyTheTransportsThatAreDefined) {
  for (int transport = 0; transport < 256; ++transport) {
    // Past the addresses of any family, zeros are empty extensions.
    const std::string header = binary(0x21, static_cast<char>(transport), std::string(216, '\0'));
    if (transport >> 4 <= 3 && (transport & 15) <= 2) {
      EXPECT_EQ(source_of(origin_in(header)).has_value(), transport == 0x11 || transport == 0x21);
    } else {
      EXPECT_THROW(origin_in(header), Error) << transport;
    }
  }
}

TEST(ProxyHeader, IsRefusedForABadLengthOrNumber) {
  const std::string addresses(12, '\1');
  for (const std::string& bad :
       {binary(0x21, 0x12, "short"), binary(0x21, 0x31, addresses), binary(0x21, 0x11, addresses + "\4"),
        binary(0x21, 0x11, addresses + "\4\0\2x"s), "PROXY TCP4 1.1.1.1 1.1.1.1 01 2\r\n"s,
        "PROXY TCP4 1.1.1.1 1.1.1.1 1 00\r\n"s, "PROXY TCP4 1.1.1.01 1.1.1.1 1 2\r\n"s,
        "PROXY TCP4 1.1.1.1 1.1.1.1 +1 2\r\n"s, "PROXY TCP4 1.1.1.1  1.1.1.1 1 2\r\n"s,
        "PROXY TCP4 1.1.1.1 1.1.1.1 1 2 \r\n"s})
    EXPECT_THROW(origin_in(bad), Error) << printable(bad);
}

}  // namespace
}  // namespace gcmcrypt::net
