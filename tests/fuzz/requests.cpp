// The control socket's requests and replies, HTTP, and an upgrade's note. The input is what has arrived.
#include "daemon/control/requests.h"

#include "daemon/upgrade/note.h"
#include "support.h"

namespace gcmcrypt::fuzz {
namespace {

using daemon::HttpStatus;
using daemon::kMaxRequestSize;

std::optional<std::string> http_answer(std::string_view received) {
  const auto request = daemon::parse_http_request(received);
  if (!request) return std::nullopt;
  if (request->status == HttpStatus::kOk) {
    require(received.find(request->head ? "HEAD " : "GET ") < received.find('\n'), "only GET and HEAD pass");
    require(contains(received, "\n\n") || contains(received, "\n\r\n"),
            "a request is served once it is whole");
    require(contains(received, request->path) && request->path.find_first_of("?\n") == std::string::npos,
            "the path is the one asked for, without its query");
  }

  const std::string response = daemon::format_http_response(*request, request->status);
  const size_t body_size = response.size() - response.find("\r\n\r\n") - 4;
  require(response.starts_with("HTTP/1.1 " + std::to_string(static_cast<int>(request->status)) + " "),
          "a response starts with its status");
  require(request->head ? body_size == 0
                        : contains(response, "\r\nContent-Length: " + std::to_string(body_size) + "\r\n"),
          "a response states its length");
  require(response == daemon::format_http_response({request->status, request->head}, request->status),
          "a response repeats nothing of the request");
  return response + request->path;
}

std::optional<std::string> control_answer(std::string_view received) {
  const auto command = daemon::parse_control_request(received);
  if (!command) return std::nullopt;
  std::string line = daemon::format_control_request(*command);
  require(daemon::parse_control_request(line) == command, "a command reads back");
  require(contains(received.substr(0, received.find('\n')), line.substr(0, line.size() - 1)),
          "only a command that was asked for is run");
  return line;
}

// The server asks after each read, with all that it has.
void check_arrival(std::string_view text, std::optional<std::string> (*answer_to)(std::string_view)) {
  std::string full(text.substr(0, kMaxRequestSize));
  const size_t size = full.size();
  full.resize(kMaxRequestSize, size % 2 == 0 ? ' ' : 'x');
  std::optional<std::string> first;
  for (const size_t arrived : {size / 3, size - size / 8, size, kMaxRequestSize}) {
    const auto answer = answer_to(std::string_view(full).substr(0, arrived));
    require(!first || answer == first, "an answer does not depend on how the request arrives");
    first = answer;
  }
  require(first.has_value(), "no request needs more than the limit");
}

void check_note(std::string_view text) {
  daemon::Note note;
  if (failure_of({Failure::kDamaged}, [&] { note = daemon::Note::parse(text); }))
    note.http = {{3, std::string(text)}};
  const daemon::Note again = daemon::Note::parse(note.text());
  require(again.text() == note.text() && again.descriptors() == note.descriptors(), "a note reads back");
  require(note.http.empty() || again.http[0].received == note.http[0].received, "a request's bytes are kept");
}

}  // namespace

void check_requests(ByteView input) {
  const std::string_view text = as_text(input);
  check_arrival(text, http_answer);
  check_arrival(text, control_answer);
  check_note(text);
  if (const auto reply = daemon::parse_control_reply(text)) {
    require(daemon::format_control_reply(*reply) == text && text.ends_with('\n'), "a reply is read whole");
  }
}

}  // namespace gcmcrypt::fuzz
