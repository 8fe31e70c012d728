#include "net/proxy_dialogue.h"

#include "base/error.h"
#include "base/text.h"
#include "keys/stanza.h"
#include "net/socks.h"

namespace gcmcrypt::net {
namespace {

constexpr size_t kLongestHead = 16 * kKiB;
constexpr size_t kStatusSize = 12;  // of "HTTP/1.1 200"
constexpr auto kSocksReplies = std::to_array<std::string_view>(
    {"", "general failure", "not allowed by its rules", "network unreachable", "host unreachable",
     "connection refused", "timed out", "command not supported", "type of address not supported"});

[[noreturn]] void fail(const std::string& cause) { throw Error(Failure::kSystem, cause); }

void append_sized(SecretBytes& bytes, std::string_view text) {
  bytes.push_back(static_cast<uint8_t>(text.size()));
  append(bytes, as_bytes(text));
}

}  // namespace

ProxyDialogue::ProxyDialogue(Protocol protocol, const Address& server, ByteView credentials)
    : server_(server), credentials_(credentials) {
  if (protocol == Protocol::kSocks5) {
    output_ = {socks::kVersion, 1, socks::kNoPassword};
    if (!credentials.empty()) output_ = {socks::kVersion, 2, socks::kNoPassword, socks::kPassword};
    await(Awaited::kMethod, 2);
    return;
  }
  append(output_, as_bytes("CONNECT " + server.text() + " HTTP/1.1\r\nHost: " + server.text() + "\r\n"));
  if (!credentials.empty()) {
    append(output_, as_bytes("Proxy-Authorization: Basic "));
    append(output_, keys::to_unpadded_base64(credentials));
    output_.insert(output_.end(), (3 - credentials.size() % 3) % 3, '=');
    append(output_, as_bytes("\r\n"));
  }
  append(output_, as_bytes("\r\n"));
  await(Awaited::kHttpHead, kStatusSize);
}

void ProxyDialogue::await(Awaited awaited, size_t size) {
  input_.clear();
  awaited_ = awaited;
  wanted_ = size;
}

void ProxyDialogue::receive(ByteView bytes) {
  append(input_, bytes);
  wanted_ -= bytes.size();
  if (awaited_ == Awaited::kHttpHead) return follow_http();
  if (wanted_ == 0) follow_socks();
}

void ProxyDialogue::follow_http() {
  const std::string_view head = as_text(input_);
  if (!std::string_view("HTTP/1.").starts_with(head.substr(0, 7))) fail("its answer is not HTTP");
  if (head.size() > kLongestHead) fail("its answer is too long");
  if (head.size() < kStatusSize) return;
  // Some end their lines with LF alone.
  wanted_ = head.ends_with('\n') || head.ends_with("\n\r") ? 1 : 2;
  if (head.substr(8, 2) == " 2") {
    if (head.ends_with("\n\n") || head.ends_with("\n\r\n")) wanted_ = 0;
  } else if (const size_t end = head.find_first_of("\r\n", 9); end != std::string_view::npos) {
    fail("it answered " + printable(head.substr(9, std::min<size_t>(end - 9, 100))));
  }
}

void ProxyDialogue::follow_socks() {
  if (awaited_ == Awaited::kPasswordVerdict) {
    if (input_[1] != 0) fail("it refused the user or password");
    return request_by_socks();
  }
  if (input_[0] != socks::kVersion) fail("its answer is not SOCKS5");
  if (awaited_ == Awaited::kReplyStart) {
    if (const uint8_t reply = input_[1]; reply != socks::kSucceeded) {
      fail("it answered " + std::to_string(reply) +
           (reply < kSocksReplies.size() ? ", " + std::string(kSocksReplies[reply]) : ""));
    }
    const size_t size = socks::message_size(input_.data());
    if (size == 0) fail("its answer is not SOCKS5");
    awaited_ = Awaited::kReply;
    wanted_ = size - input_.size();
  } else if (awaited_ == Awaited::kMethod) {
    if (input_[1] == socks::kNoPassword) return request_by_socks();
    if (credentials_.empty()) fail("it wants a user and password");
    if (input_[1] != socks::kPassword) fail("it wants something other than a user and password");
    std::string_view password = as_text(credentials_);
    output_ = {socks::kPasswordVersion};
    append_sized(output_, take_until(password, ':'));
    append_sized(output_, password);
    await(Awaited::kPasswordVerdict, 2);
  }
}

void ProxyDialogue::request_by_socks() {
  const ByteView ip = server_.ip();
  output_ = {socks::kVersion, socks::kConnect, 0, ip.size() == 4 ? socks::kIpv4 : socks::kIpv6};
  append(output_, ip);
  if (ip.empty()) {
    output_.back() = socks::kName;
    append_sized(output_, server_.name());
  }
  append(output_, big_endian(server_.port()));
  await(Awaited::kReplyStart, socks::kMessageStart);
}

}  // namespace gcmcrypt::net
