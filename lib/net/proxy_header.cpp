#include "net/proxy_header.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace gcmcrypt::net {
namespace {

using namespace std::string_view_literals;
using Family = tunnel::Origin::Family;

constexpr std::string_view kTextSignature = "PROXY ";
constexpr size_t kLongestText = 107;

constexpr std::string_view kBinarySignature = "\r\n\r\n\0\r\nQUIT\n"sv;
constexpr size_t kBinaryStart = 16;  // the signature, command, transport and length
constexpr uint8_t kLocal = 0x20;
constexpr uint8_t kProxy = 0x21;
// The transport's high half is the family: none, IPv4, IPv6 or Unix. The low is none, stream or datagram.
constexpr size_t kAddressSizes[] = {0, 12, 36, 216};
constexpr uint8_t kDatagram = 2;
constexpr uint8_t kTcpOverIpv4 = 0x11;
constexpr uint8_t kTcpOverIpv6 = 0x21;

[[noreturn]] void refuse(const std::string& cause) { throw Error(Failure::kDamaged, cause); }

bool may_start_with(ByteView bytes, std::string_view signature) {
  return signature.starts_with(as_text(bytes).substr(0, signature.size()));
}

Address text_address(int family, std::string_view host, std::string_view port) {
  const auto number = parse_integer<uint16_t>(port);
  const auto address = Address::numeric(std::string(host), number.value_or(0));
  // A leading zero might mean octal, so the protocol forbids it.
  if (!number || port != std::to_string(*number) || !address || address->family() != family ||
      host.find('%') != std::string_view::npos)
    refuse("the PROXY header has a bad address");
  return *address;
}

// "PROXY TCP4 source destination source-port destination-port\r\n"
std::optional<ProxyHeader> parse_text(std::string_view text) {
  const size_t end = text.substr(0, kLongestText).find("\r\n");
  if (end == std::string_view::npos) {
    if (text.size() >= kLongestText) refuse("the PROXY header is too long");
    return std::nullopt;
  }
  std::string_view rest = text.substr(0, end).substr(kTextSignature.size());
  const std::string_view transport = take_until(rest, ' ');
  if (transport == "UNKNOWN") return ProxyHeader{end + 2};
  if (transport != "TCP4" && transport != "TCP6") refuse("the PROXY header has an unknown protocol");
  const int family = transport == "TCP4" ? AF_INET : AF_INET6;
  const std::string_view source = take_until(rest, ' ');
  const std::string_view destination = take_until(rest, ' ');
  const std::string_view source_port = take_until(rest, ' ');
  return ProxyHeader{
      end + 2, origin_of(text_address(family, source, source_port), text_address(family, destination, rest))};
}

// Each has a type, a length of two bytes, and a value.
void check_extensions(ByteView rest) {
  while (!rest.empty()) {
    const size_t size = rest.size() < 3 ? 3 : 3U + load_big_endian<uint16_t>(&rest[1]);
    if (size > rest.size()) refuse("the PROXY header ends inside an extension");
    rest = rest.subspan(size);
  }
}

std::optional<ProxyHeader> parse_binary(ByteView bytes) {
  if (bytes.size() < kBinaryStart) return std::nullopt;
  const uint8_t command = bytes[12];
  const uint8_t transport = bytes[13];
  if (command != kLocal && command != kProxy) refuse("the PROXY header has an unknown version or command");
  ProxyHeader header{kBinaryStart + load_big_endian<uint16_t>(&bytes[14])};
  if (header.size > kMaxProxyHeader) refuse("the PROXY header is too long");
  if (bytes.size() < header.size) return std::nullopt;
  if (command == kLocal) return header;

  if (transport >> 4 >= std::ssize(kAddressSizes) || (transport & 15) > kDatagram)
    refuse("the PROXY header has an unknown protocol");
  const size_t size = kAddressSizes[transport >> 4];
  if (header.size < kBinaryStart + size) refuse("the PROXY header is too short for its addresses");
  if (size != 0) check_extensions(bytes.first(header.size).subspan(kBinaryStart + size));
  if (transport != kTcpOverIpv4 && transport != kTcpOverIpv6) return header;
  header.origin.family = transport == kTcpOverIpv4 ? Family::kIpv4 : Family::kIpv6;
  std::copy_n(&bytes[kBinaryStart], size, header.origin.bytes.begin());
  return header;
}

}  // namespace

Bytes proxy_header(const tunnel::Origin& origin) {
  uint8_t transport = 0;
  if (origin.family == Family::kIpv4) transport = kTcpOverIpv4;
  if (origin.family == Family::kIpv6) transport = kTcpOverIpv6;
  Bytes header;
  append(header, as_bytes(kBinarySignature));
  append(header, std::array{transport == 0 ? kLocal : kProxy, transport});
  append(header, big_endian(static_cast<uint16_t>(origin.addresses().size())));
  append(header, origin.addresses());
  return header;
}

std::optional<ProxyHeader> parse_proxy_header(ByteView bytes) {
  if (may_start_with(bytes, kBinarySignature)) return parse_binary(bytes);
  if (may_start_with(bytes, kTextSignature)) return parse_text(as_text(bytes));
  refuse("a PROXY header was expected");
}

}  // namespace gcmcrypt::net
