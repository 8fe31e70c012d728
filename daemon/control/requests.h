// The two small protocols that the daemon answers, as pure functions. A parser is given all that has
// arrived so far, and returns nullopt while it needs more; it never needs more than kMaxRequestSize.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "app/exit.h"

namespace gcmcrypt::daemon {

inline constexpr size_t kMaxRequestSize = 8192;

// A text in which long parts may repeat, and are then held only once. No piece is empty.
using Pieces = std::vector<std::shared_ptr<const std::string>>;

// The control socket: a request is one line, and a reply is an exit code, a newline, and text.
enum class Verb { kUnknown, kReload, kUpgrade, kStatus, kPeers };

struct ControlRequest {
  bool operator==(const ControlRequest&) const = default;

  Verb verb = Verb::kUnknown;
  bool json = false;
  bool connections = false;                // for kStatus
  std::optional<std::string> tunnel = {};  // for kPeers
};

struct ControlReply {
  Exit code = Exit::kOk;
  std::string text;
};

std::string format_control_request(const ControlRequest& request);
std::optional<ControlRequest> parse_control_request(std::string_view received);
std::string format_control_reply(const ControlReply& reply);
// Given the whole reply. Returns nullopt if it is not one.
std::optional<ControlReply> parse_control_reply(std::string_view received);

// HTTP/1, with one request to a connection.
enum class HttpStatus {
  kOk = 200,
  kBadRequest = 400,
  kNotFound = 404,
  kMethodNotAllowed = 405,
  kTooLarge = 431,
  kUnavailable = 503,
};

struct HttpRequest {
  HttpStatus status = HttpStatus::kOk;  // anything else is the answer
  bool head = false;
  std::string path = {};  // without its query
};

std::optional<HttpRequest> parse_http_request(std::string_view received);
// An empty body stands for the status's name.
std::string format_http_response(const HttpRequest& request, HttpStatus status, std::string body = {});

}  // namespace gcmcrypt::daemon
