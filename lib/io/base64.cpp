#include "io/base64.h"

#include <cstring>

#include "base/text.h"

namespace gcmcrypt::io {
namespace {

constexpr std::string_view kAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
constexpr size_t kLineBytes = 48;
constexpr size_t kLineSize = 64 + 1;
constexpr size_t kLargestPiece = 128 * kKiB;

// Two characters for each 12 bits.
constexpr auto kPairs = [] {
  std::array<std::array<char, 2>, 4096> pairs{};
  for (size_t bits = 0; bits < pairs.size(); ++bits)
    pairs[bits] = {kAlphabet[bits >> 6], kAlphabet[bits & 63]};
  return pairs;
}();

// A character's six bits, already shifted for each place in a group of four.
constexpr uint32_t kNotBase64 = 1U << 24;
constexpr auto kValues = [] {
  std::array<std::array<uint32_t, 256>, 4> values{};
  for (size_t place = 0; place < 4; ++place) {
    values[place].fill(kNotBase64);
    for (uint32_t value = 0; value < 64; ++value) {
      values[place][static_cast<uint8_t>(kAlphabet[value])] = value << 6 * (3 - place);
    }
  }
  return values;
}();

// Returns where it has put the LF.
uint8_t* encode_line(const uint8_t* in, size_t groups, uint8_t* out) {
  for (size_t i = 0; i < groups; ++i, in += 3, out += 4) {
    const uint32_t bits = uint32_t{in[0]} << 16 | uint32_t{in[1]} << 8 | in[2];
    std::memcpy(out, kPairs[bits >> 12].data(), 2);
    std::memcpy(out + 2, kPairs[bits & 4095].data(), 2);
  }
  *out = '\n';
  return out;
}

}  // namespace

void Base64Sink::write(ByteView bytes) {
  const size_t size = (pending_.size() + bytes.size()) / kLineBytes * kLineSize;
  if (size != 0) {
    if (lines_.size() < size) lines_.resize(size);
    const size_t missing = kLineBytes - pending_.size();
    append(pending_, bytes.first(missing));
    uint8_t* out = encode_line(pending_.data(), kLineBytes / 3, lines_.data()) + line_end_;
    pending_.clear();
    for (bytes = bytes.subspan(missing); bytes.size() >= kLineBytes; bytes = bytes.subspan(kLineBytes)) {
      out = encode_line(bytes.data(), kLineBytes / 3, out) + line_end_;
    }
    text_.write({lines_.data(), out});
  }
  append(pending_, bytes);
}

void Base64Sink::finish() {
  if (pending_.empty()) return;
  const size_t groups = (pending_.size() + 2) / 3;
  const size_t padding = 3 * groups - pending_.size();
  pending_.resize(3 * groups);
  std::array<uint8_t, kLineSize> line{};
  uint8_t* end = encode_line(pending_.data(), groups, line.data());
  std::fill_n(end - padding, padding, '=');
  text_.write({line.data(), end + line_end_});
  pending_.clear();
}

bool Base64Decoder::decode_one(uint8_t character, uint8_t*& out) {
  if (character == ' ' || (character >= '\t' && character <= '\r')) return true;
  if (character == '=') {
    // Padding stands third or fourth, and the bits that it leaves over are zero.
    if (group_size_ < 2 || (!padded_ && (bits_ & (group_size_ == 2 ? 15U : 3U)) != 0)) return false;
    padded_ = true;
  } else {
    const uint32_t value = kValues[3][character];
    if (value == kNotBase64 || padded_) return false;
    bits_ = bits_ << 6 | value;
    if (group_size_ != 0) *out++ = static_cast<uint8_t>(bits_ >> 2 * (3 - group_size_));
  }
  group_size_ = (group_size_ + 1) % 4;
  return true;
}

size_t Base64Decoder::decode(ByteView text) {
  text = text.first(std::min(text.size(), kLargestPiece));
  if (decoded_.size() < text.size()) decoded_.resize(text.size());
  uint8_t* out = decoded_.data();
  const uint8_t* in = text.data();
  const uint8_t* const end = in + text.size();
  for (;; ++in) {
    if (group_size_ == 0 && !padded_) {
      for (; end - in >= 4; in += 4, out += 3) {
        const uint32_t bits = kValues[0][in[0]] | kValues[1][in[1]] | kValues[2][in[2]] | kValues[3][in[3]];
        if (bits >= kNotBase64) break;
        std::memcpy(out, big_endian(bits << 8).data(), 4);  // the fourth byte is surplus, but has room
      }
    }
    if (in == end || !decode_one(*in, out)) break;
  }
  decoded_size_ = static_cast<size_t>(out - decoded_.data());
  return static_cast<size_t>(in - text.data());
}

void Base64Decoder::require_whole(const std::string& name) const {
  if (group_size_ == 0) return;
  throw Error(Failure::kDamaged, name + ": the base64 is cut short: characters are missing",
              "copy the text again");
}

size_t Base64Source::fetch(MutableBytes buffer) {
  const auto skip = [&](std::string_view blank) { return text_.consume_if(blank); };
  while (unread_.empty()) {
    if (text_.peek(1).empty()) {
      decoder_.require_whole(name());
      return 0;
    }
    const size_t used = decoder_.decode(text_.peek(1));
    text_.consume(used);
    unread_ = decoder_.decoded();
    if (used != 0 || std::ranges::any_of(kBlanks, skip)) continue;
    throw damaged("bad base64: character " + std::to_string(text_.position()) + " does not belong there",
                  "copy the text again, unchanged and with nothing around it");
  }
  return move_front(unread_, buffer);
}

}  // namespace gcmcrypt::io
