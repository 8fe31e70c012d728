#include "io/converter.h"

#include <algorithm>
#include <utility>

namespace gcmcrypt::io {
namespace {

// Few enough to stay in L2 until the sink has them.
constexpr size_t kUnitsPerWrite = 8;

}  // namespace

Converter::Converter(Sink& sink, const Conversion& conversion)
    : sink_(sink),
      in_size_(conversion.in_size),
      out_size_(conversion.out_size),
      step_(conversion.make_step()),
      partial_(in_size_) {}

void Converter::update(ByteView bytes) {
  if (held_ != 0) {
    held_ += move_front(bytes, MutableBytes(partial_).subspan(held_));
    if (held_ < in_size_) return;
    convert_unit(partial_);
  }
  for (; bytes.size() >= in_size_; bytes = bytes.subspan(in_size_)) convert_unit(bytes.first(in_size_));
  flush();
  held_ = move_front(bytes, partial_);
}

void Converter::finish() {
  convert_unit(ByteView(partial_).first(held_));
  flush();
}

void Converter::convert_unit(ByteView unit) {
  const size_t size = out_size_ - std::min(in_size_ - unit.size(), out_size_);
  if (out_.size() < waiting_ + size) out_.resize(waiting_ + size);
  step_(number_++, unit, MutableBytes(out_).subspan(waiting_, size));
  waiting_ += size;
  if (waiting_ == kUnitsPerWrite * out_size_) flush();
}

void Converter::flush() {
  if (waiting_ != 0) sink_.write(ByteView(out_).first(std::exchange(waiting_, 0)));
}

}  // namespace gcmcrypt::io
