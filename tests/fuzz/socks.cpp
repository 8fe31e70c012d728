// What a SOCKS client sends to a relay. The input is what comes from the socket.
#include "net/socks_request.h"
#include "support.h"

namespace gcmcrypt::fuzz {
namespace {

struct Dialogue {
  Bytes received = {};
  Bytes answers = {};
  net::SocksRequest request = net::parse_socks_request({});
};

// As a relay reads, when no more than `piece` bytes come at a time.
Dialogue read_in_pieces(ByteView input, size_t piece) {
  Dialogue dialogue;
  while (dialogue.request.wanted != 0 && !input.empty()) {
    require(dialogue.request.wanted <= net::kLongestSocksRead, "a read fits its buffer");
    const size_t size = std::min({piece, dialogue.request.wanted, input.size()});
    append(dialogue.received, input.first(size));
    input = input.subspan(size);
    dialogue.request = net::parse_socks_request(dialogue.received);
    append(dialogue.answers, dialogue.request.answer);
  }
  return dialogue;
}

}  // namespace

void check_socks(ByteView input) {
  const auto [received, answers, request] = read_in_pieces(input, SIZE_MAX);
  const Dialogue slow = read_in_pieces(input, 1);
  require(slow.answers == answers && slow.request.refusal == request.refusal &&
              slow.request.host == request.host && slow.request.port == request.port,
          "a request may come a byte at a time");
  require(received.size() <= 257 + 262, "a request is bounded");
  require(answers.size() < 4 || answers[3] != net::socks::kSucceeded, "only READY brings success");
  // An upgrade hands over bytes that nobody has read in order.
  require(net::parse_socks_request(input).is_whole() == request.is_whole(), "what follows changes nothing");
  if (!request.is_whole()) return;

  Bytes expected = {5, 1, 0, 3, static_cast<uint8_t>(request.host.size())};
  append(expected, as_bytes(request.host));
  append(expected, big_endian(request.port));
  Bytes command(received.begin() + 2 + received[1], received.end());
  command[2] = 0;  // reserved
  require(command == expected && request.port != 0,
          "only a CONNECT to a name and a port passes, as it was sent");
  require(answers == Bytes{5, 0}, "the greeting is answered once");
}

}  // namespace gcmcrypt::fuzz
