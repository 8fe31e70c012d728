#include "net/socks_request.h"

#include <algorithm>

namespace gcmcrypt::net {
namespace {

constexpr std::string_view kNotSocks = "it is not SOCKS5";

SocksRequest refused_with(socks::Reply reply, std::string_view cause) {
  const auto answer = socks_reply(reply);
  return {.answer = {answer.begin(), answer.end()}, .refusal = cause};
}

// What follows the greeting. It is read to its end before it is refused, so that closing resets nothing.
SocksRequest parse_socks_command(ByteView message) {
  if (message[0] != socks::kVersion) return refused_with(socks::kGeneralFailure, kNotSocks);
  const size_t size =
      message.size() < socks::kMessageStart ? socks::kMessageStart : socks::message_size(message.data());
  if (message.size() < size) return {.wanted = size - message.size()};
  if (message[1] != socks::kConnect)
    return refused_with(socks::kCommandNotSupported, "its command is not CONNECT");
  if (message[3] != socks::kName)
    return refused_with(socks::kAddressTypeNotSupported, "it gives an address, not a name; try socks5h://");
  const auto port = load_big_endian<uint16_t>(&message[size - 2]);
  if (port == 0) return refused_with(socks::kNotAllowed, "its port is 0");
  return {.host = std::string(as_text(message.subspan(socks::kMessageStart, message[4]))), .port = port};
}

}  // namespace

SocksRequest parse_socks_request(ByteView received) {
  if (!received.empty() && received[0] != socks::kVersion) return {.refusal = kNotSocks};
  const size_t greeting = received.size() < 2 ? 2 : 2 + size_t{received[1]};
  if (received.size() < greeting) return {.wanted = greeting - received.size()};
  if (std::ranges::count(received.subspan(2, greeting - 2), socks::kNoPassword) == 0)
    return {.answer = {socks::kVersion, socks::kNoMethod}, .refusal = "it insists on authenticating"};
  if (received.size() > greeting) return parse_socks_command(received.subspan(greeting));
  return {.wanted = socks::kMessageStart, .answer = {socks::kVersion, socks::kNoPassword}};
}

}  // namespace gcmcrypt::net
