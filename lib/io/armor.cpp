#include "io/armor.h"

#include <algorithm>

#include "base/markers.h"

namespace gcmcrypt::io {
namespace {

constexpr size_t kMaxTextBeforeArmor = 64 * kKiB;
// One UTF-16 code unit becomes at most this many bytes of UTF-8.
constexpr size_t kLargestUnit = 3;
// Enough to judge a marker and what follows it.
constexpr size_t kLookahead = kArmorBegin.size() + 1;
constexpr size_t kPieceSize = 64 * kKiB;
constexpr char kMailQuote = '>';

bool starts_with_line_end(std::string_view text) { return text.starts_with('\n') || text.starts_with('\r'); }

// The size of the blank that `text` starts with, or 0.
size_t blank_size(std::string_view text) {
  const auto* blank =
      std::ranges::find_if(kBlanks, [&](std::string_view each) { return text.starts_with(each); });
  return blank == std::end(kBlanks) ? 0 : blank->size();
}

}  // namespace

ArmorSink::ArmorSink(Sink& text) : text_(text), body_(text) {
  text_.write(as_bytes(std::string(kArmorBegin) + '\n'));
}

void ArmorSink::finish() {
  body_.finish();
  text_.write(as_bytes(std::string(kArmorEnd) + '\n'));
}

ArmorDecoder::ArmorDecoder(std::string name, size_t unit_size)
    : name_(std::move(name)), last_start_(kMaxTextBeforeArmor * (unit_size == 1 ? 1 : kLargestUnit)) {}

ArmorDecoder::Step ArmorDecoder::step(ByteView text, bool is_last) {
  if (phase_ == Phase::kBefore && position_ > last_start_) phase_ = Phase::kAbsent;
  if (phase_ == Phase::kAbsent) return {};
  Step step{};
  if (phase_ == Phase::kBody) {
    step.used = base64_.decode(text);
    step.bytes = base64_.decoded();
  }
  if (step.used == 0 && (is_last || text.size() >= kLookahead)) {
    if (phase_ == Phase::kBody) {
      step.used = skip_inside(as_text(text));
    } else if (text.empty()) {
      finish();
    } else {
      step.used = skip_outside(as_text(text));
    }
  }
  position_ += step.used;
  return step;
}

size_t ArmorDecoder::skip_outside(std::string_view text) {
  if (text.starts_with(kArmorBegin)) {
    // A marker in the middle of a line is ordinary text, and begins no armor.
    if (at_line_start_ || starts_with_line_end(text.substr(kArmorBegin.size()))) {
      if (phase_ == Phase::kAfter) throw second_begin_line();
      phase_ = Phase::kBody;
    }
    return kArmorBegin.size();
  }
  at_line_start_ |= starts_with_line_end(text);
  if (const size_t size = blank_size(text)) return size;
  at_line_start_ &= text.starts_with(kMailQuote);
  has_other_text_ = true;
  // Within a line, only its end or a marker matters.
  return at_line_start_ ? 1 : std::min(text.find_first_of("-\r\n", 1), text.size());
}

size_t ArmorDecoder::skip_inside(std::string_view text) {
  if (const size_t size = blank_size(text)) return size;
  if (text.starts_with(kMailQuote)) return 1;
  if (text.starts_with(kArmorEnd)) {
    phase_ = Phase::kAfter;
    at_line_start_ = true;
    return kArmorEnd.size();
  }
  if (text.starts_with(kArmorBegin)) throw second_begin_line();
  if (kArmorEnd.starts_with(trim(text))) {
    throw Error(Failure::kDamaged, name_ + ": truncated: the armor has no END line",
                "copy the text again, down to its last line");
  }
  throw Error(
      Failure::kDamaged,
      name_ + ": the armor is damaged: character " + std::to_string(position_) + " does not belong there",
      "copy the text again, unchanged, from its BEGIN line to its END line");
}

void ArmorDecoder::finish() {
  if (phase_ == Phase::kBefore) phase_ = Phase::kAbsent;
  base64_.require_whole(name_);
}

Error ArmorDecoder::second_begin_line() const {
  return {Failure::kDamaged, name_ + ": the armor has a second BEGIN line",
          "save each armored block as a file of its own"};
}

bool ArmorSource::step() {
  Source& text = text_.source();
  for (size_t wanted = 1;; wanted = kLookahead) {
    const ByteView available = text.peek(wanted);
    const bool is_last = available.size() < wanted;
    const auto [used, bytes] = decoder_.step(available, is_last);
    text.consume(used);
    unread_ = bytes;
    if (used != 0 || is_last || decoder_.is_absent()) return used != 0;
  }
}

bool ArmorSource::find_start() {
  while (!decoder_.has_begun()) {
    if (!step()) return false;
  }
  return true;
}

size_t ArmorSource::fetch(MutableBytes buffer) {
  while (unread_.empty()) {
    if (!step()) return 0;
  }
  return move_front(unread_, buffer);
}

ArmorFilter::ArmorFilter(std::string name, ByteView start, std::function<void(ByteView)> out)
    : text_(start), decoder_(std::move(name), text_.unit_size()), out_(std::move(out)) {}

void ArmorFilter::update(ByteView raw) {
  while (!raw.empty() && !is_absent()) {
    const ByteView piece = raw.first(std::min(raw.size(), kPieceSize));
    raw = raw.subspan(piece.size());
    decode(text_.update(piece), false);
  }
}

void ArmorFilter::finish() { decode(text_.finish(), true); }

void ArmorFilter::decode(ByteView text, bool is_last) {
  if (!unused_.empty()) {
    append(unused_, text);
    text = unused_;
  }
  for (ArmorDecoder::Step step{}; (step = decoder_.step(text, is_last)).used != 0;) {
    text = text.subspan(step.used);
    if (!step.bytes.empty()) out_(step.bytes);
  }
  unused_ = Bytes(text.begin(), text.end());
}

}  // namespace gcmcrypt::io
