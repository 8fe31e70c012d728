// The frames of a UDP tunnel. The input chooses how much this end has sent, and then the pieces in which the
// peer's stream comes.
#include "daemon/datagrams/framing.h"
#include "support.h"

namespace gcmcrypt::fuzz {
namespace {

using daemon::Framing;

struct Parsed {
  bool operator==(const Parsed&) const = default;

  std::vector<std::pair<uint64_t, std::string>> datagrams = {};
  uint64_t counted = 0;
  uint64_t acknowledged = 0;
  bool is_refused = false;
};

// Straight from the specification.
Parsed parse_whole(ByteView stream, uint64_t sent) {
  Parsed parsed;
  while (stream.size() >= 10) {
    const auto source = load_big_endian<uint64_t>(stream.data());
    const size_t size = load_big_endian<uint16_t>(&stream[8]);
    if (stream.size() < 10 + size) break;
    const ByteView body = stream.subspan(10, size);
    stream = stream.subspan(10 + size);
    const bool is_ack = source == 0 && parsed.counted != 0;
    const uint64_t count = size == 8 ? load_big_endian<uint64_t>(body.data()) : UINT64_MAX;
    parsed.is_refused = parsed.counted == 0 ? source != 0 || size != 16
                        : is_ack            ? count < parsed.acknowledged || count > sent
                                            : size > 65'507;
    if (parsed.is_refused) break;
    if (is_ack) parsed.acknowledged = count;
    if (!is_ack) parsed.counted += 10 + size;
    if (source != 0) parsed.datagrams.emplace_back(source, as_text(body));
  }
  return parsed;
}

}  // namespace

void check_datagrams(ByteView input) {
  Choices choices(input);
  const uint64_t sent = choices.below(65536);
  Framing framing;
  tunnel::Time now{};
  framing.note_sent(sent, now);

  Bytes stream;
  Parsed parsed;
  while (choices.are_left() && !parsed.is_refused) {
    const uint64_t step = choices.below(256);
    now += tunnel::Duration(step * step);
    if (step == 1) framing = tunnel::decode<Framing>(tunnel::encode(framing));
    // The largest frames are longer than any input.
    const Bytes piece = step == 255 ? Bytes(32'750, 'x') : choices.bytes(choices.below(256));
    append(stream, piece);
    std::vector<daemon::Datagram> datagrams;
    parsed.is_refused = !framing.receive(piece, now, datagrams).empty();
    for (const auto& [source, payload] : datagrams) parsed.datagrams.emplace_back(source, as_text(payload));
    require(framing.room(now) <= Framing::kLargestWindow, "the window is bounded");
  }
  parsed.counted = framing.owed();
  parsed.acknowledged = framing.acknowledged();
  require(parsed == parse_whole(stream, sent), "frames mean the same however they are cut");
}

}  // namespace gcmcrypt::fuzz
