#include "daemon/control/requests.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace gcmcrypt::daemon {
namespace {

constexpr size_t kAbsent = std::string_view::npos;
constexpr auto kVerbs = std::to_array<std::string_view>({"", "reload", "upgrade", "status", "peers"});
// In hex, since a tunnel's name may be any text.
constexpr std::string_view kTunnelOption = " --tunnel=";
const ControlRequest kRequests[] = {{Verb::kReload},
                                    {Verb::kUpgrade},
                                    {Verb::kStatus},
                                    {Verb::kStatus, true, false},
                                    {Verb::kStatus, false, true},
                                    {Verb::kStatus, true, true},
                                    {Verb::kPeers},
                                    {Verb::kPeers, true}};

std::string_view reason_phrase(HttpStatus status) {
  switch (status) {
    case HttpStatus::kOk:
      return "OK";
    case HttpStatus::kBadRequest:
      return "Bad Request";
    case HttpStatus::kNotFound:
      return "Not Found";
    case HttpStatus::kMethodNotAllowed:
      return "Method Not Allowed";
    case HttpStatus::kTooLarge:
      return "Request Header Fields Too Large";
    case HttpStatus::kUnavailable:
      break;
  }
  return "Service Unavailable";
}

HttpRequest parse_request_line(std::string_view line) {
  const size_t first_space = line.find(' ');
  const size_t last_space = line.rfind(' ');
  if (first_space == last_space) return {HttpStatus::kBadRequest};
  const std::string_view version = line.substr(last_space + 1);
  if (version != "HTTP/1.0" && version != "HTTP/1.1") return {HttpStatus::kBadRequest};
  const std::string_view method = line.substr(0, first_space);
  if (method != "GET" && method != "HEAD") return {HttpStatus::kMethodNotAllowed};
  std::string_view target = line.substr(first_space + 1, last_space - first_space - 1);
  // The form that is sent through proxies.
  constexpr std::string_view kScheme = "http://";
  if (target.starts_with(kScheme))
    target.remove_prefix(std::min(target.find('/', kScheme.size()), target.size()));
  return {HttpStatus::kOk, method == "HEAD", std::string(target.substr(0, target.find('?')))};
}

}  // namespace

std::string format_control_request(const ControlRequest& request) {
  return std::string(kVerbs[static_cast<size_t>(request.verb)]) + (request.json ? " --json" : "") +
         (request.connections ? " --connections" : "") +
         (request.tunnel ? std::string(kTunnelOption) + to_hex(as_bytes(*request.tunnel)) : "") + "\n";
}

std::optional<ControlRequest> parse_control_request(std::string_view received) {
  const size_t end = received.find('\n');
  if (end == kAbsent && received.size() < kMaxRequestSize) return std::nullopt;
  const std::string line = std::string(trim(received.substr(0, end))) + "\n";
  const size_t option = line.find(kTunnelOption);
  const auto tunnel = option == kAbsent
                          ? std::nullopt
                          : from_hex(trim(std::string_view(line).substr(option + kTunnelOption.size())));
  for (ControlRequest known : kRequests) {
    if (tunnel && known.verb == Verb::kPeers) known.tunnel = as_text(*tunnel);
    if (format_control_request(known) == line) return known;
  }
  return ControlRequest();
}

std::string format_control_reply(const ControlReply& reply) {
  return std::to_string(static_cast<int>(reply.code)) + "\n" + reply.text;
}

std::optional<ControlReply> parse_control_reply(std::string_view received) {
  if (received.size() < 3 || received[0] < '0' || received[0] > '2' || received[1] != '\n' ||
      !received.ends_with('\n')) {
    return std::nullopt;
  }
  return ControlReply{static_cast<Exit>(received[0] - '0'), std::string(received.substr(2))};
}

std::optional<HttpRequest> parse_http_request(std::string_view received) {
  received = received.substr(0, kMaxRequestSize);
  if (const size_t end = received.find('\n'); end != kAbsent) {
    HttpRequest request = parse_request_line(trim(received.substr(0, end)));
    const bool whole = received.find("\n\r\n") != kAbsent || received.find("\n\n") != kAbsent;
    if (whole || request.status != HttpStatus::kOk) return request;
  }
  if (received.size() == kMaxRequestSize) return HttpRequest{HttpStatus::kTooLarge};
  return std::nullopt;
}

std::string format_http_response(const HttpRequest& request, HttpStatus status, std::string body) {
  const std::string name(reason_phrase(status));
  if (body.empty()) body = name + "\n";
  std::string response = "HTTP/1.1 " + std::to_string(static_cast<int>(status)) + " " + name + "\r\n";
  // The version is that of Prometheus's text format.
  response += "Content-Type: text/plain; version=0.0.4; charset=utf-8\r\nX-Content-Type-Options: nosniff\r\n";
  response += "Content-Length: " + std::to_string(body.size()) + "\r\n";
  if (status == HttpStatus::kMethodNotAllowed) response += "Allow: GET, HEAD\r\n";
  response += "Connection: close\r\n\r\n";
  return request.head ? response : response + body;
}

}  // namespace gcmcrypt::daemon
