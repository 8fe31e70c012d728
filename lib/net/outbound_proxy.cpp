#include "net/outbound_proxy.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "net/dialer.h"

namespace gcmcrypt::net {
namespace {

using Protocol = ProxyDialogue::Protocol;

[[noreturn]] void refuse_url(const std::string& cause) {
  throw Error(Failure::kUsage, "bad proxy: " + cause,
              "write it like http://proxy.example:3128 or socks5://127.0.0.1:1080");
}

SecretBytes percent_decoded(std::string_view text) {
  SecretBytes bytes;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto escaped =
        text[i] == '%' && i + 2 < text.size() ? from_hex(text.substr(i + 1, 2)) : std::nullopt;
    bytes.push_back(escaped ? escaped->front() : static_cast<uint8_t>(text[i]));
    if (escaped) i += 2;
  }
  return bytes;
}

// The limits are those of SOCKS5.
SecretBytes checked(SecretBytes credentials) {
  const std::string_view text = as_text(credentials);
  const size_t colon = text.find(':');
  if (colon == 0 || colon > 255 || text.size() - colon > 256 ||
      text.find_first_of("\r\n") != std::string_view::npos)
    throw Error(Failure::kUsage,
                "a proxy's credentials are one line, USER:PASSWORD, with up to 255 bytes in each part");
  return credentials;
}

class ProxyAttempt final : public Transport::Attempt, PolledStream::Watcher {
 public:
  ProxyAttempt(Transport& direct, const Proxy& proxy, Duration timeout, const Address& server,
               Transport::Done done)
      : proxy_(proxy),
        done_(std::move(done)),
        dialogue_(proxy.protocol, server, proxy.credentials),
        dialer_(direct, proxy.destination, Carries::kRecords, timeout,
                std::bind_front(&ProxyAttempt::on_dialled, this)) {}

  Transport::Fault timeout() const override { return fault("no answer in time"); }

 private:
  Transport::Fault fault(std::string_view cause) const {
    return {EPROTO, ("proxy " + proxy_.text() + ": ").append(cause)};
  }

  void on_dialled(std::unique_ptr<PolledStream> stream, const std::string& error) {
    stream_ = std::move(stream);
    if (!stream_) return fail(error);
    proxy_.destination->note_success(dialer_.address(), Destination::Stage::kTarget);
    stream_->watch({.read = true}, *this);
    on_ready(*stream_, {});
  }

  void on_ready(PolledStream&, Readiness) override {
    try {
      if (!converse()) return;
    } catch (const std::exception& error) {
      return fail(error.what());
    }
    stream_->watch({}, *this);
    std::exchange(done_, {})(std::move(stream_), {});
  }

  // Returns whether the way is open. It reads no byte that may be the server's.
  bool converse() {
    std::array<uint8_t, ProxyDialogue::kMostWanted> buffer;
    while (dialogue_.wanted() != 0) {
      if (const SecretBytes output = dialogue_.take_output(); !output.empty()) {
        const ByteView piece(output);
        const tunnel::Transfer sent = stream_->write({&piece, 1});
        if (sent.size != output.size())
          throw system_error("cannot write", sent.error != 0 ? sent.error : ENOBUFS);
      }
      const MutableBytes room = MutableBytes(buffer).first(dialogue_.wanted());
      const tunnel::Transfer got = stream_->read({&room, 1});
      if (got.error != 0) throw system_error("cannot read its answer", got.error);
      if (got.end) throw Error(Failure::kSystem, "it closed before it had answered");
      if (got.size == 0) return false;
      dialogue_.receive(room.first(got.size));
    }
    return true;
  }

  void fail(std::string_view cause) {
    Transport::Fault failure{ENOMEM};
    try {
      failure = fault(cause);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the first failure is then true
    }
    std::exchange(done_, {})(nullptr, failure);
  }

  const Proxy& proxy_;
  Transport::Done done_;
  ProxyDialogue dialogue_;
  Dialer dialer_;
  std::unique_ptr<PolledStream> stream_;
};

}  // namespace

std::string Proxy::text() const {
  return (protocol == Protocol::kHttp ? "http://" : "socks5://") + destination->endpoints().front().text();
}

Proxy parse_proxy(std::string_view url) {
  url = trim(url);
  const size_t scheme_end = url.find("://");
  std::string scheme(url.substr(0, scheme_end));
  for (char& letter : scheme) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (scheme_end == std::string_view::npos || (scheme != "http" && scheme != "socks5" && scheme != "socks5h"))
    refuse_url("it must start with http://, socks5:// or socks5h://");
  Proxy proxy{scheme == "http" ? Protocol::kHttp : Protocol::kSocks5};
  url.remove_prefix(scheme_end + 3);
  if (const size_t at = url.rfind('@'); at != std::string_view::npos) {
    proxy.credentials = checked(percent_decoded(url.substr(0, at)));
    url.remove_prefix(at + 1);
  }
  if (url.ends_with('/')) url.remove_suffix(1);
  Endpoint endpoint{.kind = Endpoint::Kind::kSystemd};
  try {
    endpoint = parse_endpoint(url);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): its words might show a password
  }
  if (endpoint.kind != Endpoint::Kind::kIp && endpoint.kind != Endpoint::Kind::kHost)
    refuse_url("it must end in a host and a port");
  proxy.destination = std::make_shared<Destination>(endpoint);
  return proxy;
}

SecretBytes parse_proxy_credentials(ByteView content) {
  SecretBytes text = decode_text(content).value_or(SecretBytes());
  const std::string_view all = as_text(text);
  const size_t line_end = all.find_first_of("\r\n");
  if (line_end != all.npos && all.find_first_not_of(" \t\r\n", line_end) == all.npos) text.resize(line_end);
  return checked(std::move(text));
}

void refuse_password_as_name(std::string_view name) {
  if (name.find(':') == std::string_view::npos || name.starts_with("credential:")) return;
  throw Error(Failure::kUsage, "the proxy's credentials are a file's name, which may not have a colon",
              "put USER:PASSWORD in a file");
}

Endpoint behind_proxy(const Endpoint& endpoint) {
  if (endpoint.kind == Endpoint::Kind::kIp && endpoint.text().find('%') == std::string::npos) return endpoint;
  const auto address =
      endpoint.kind == Endpoint::Kind::kHost ? Address::of_name(endpoint.name, endpoint.port) : std::nullopt;
  if (!address) {
    throw Error(Failure::kUsage, "a proxy cannot reach " + endpoint.text(),
                "it takes an IP address with no zone, or a name of up to 123 letters");
  }
  return {.port = endpoint.port, .address = *address};
}

std::unique_ptr<Transport::Attempt> ProxyTransport::dial(const Address& address, Carries, Done done) {
  proxy_->destination->refresh(kLookupInterval);
  return std::make_unique<ProxyAttempt>(direct_, *proxy_, timeout_, address, std::move(done));
}

}  // namespace gcmcrypt::net
