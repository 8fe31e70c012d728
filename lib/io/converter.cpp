#include "io/converter.h"

#include <algorithm>
#include <utility>

namespace gcmcrypt::io {
namespace {

// Few enough to stay in L2 until the sink has them.
constexpr size_t kUnitsPerWrite = 8;

}  // namespace

Converter::Converter(Sink& sink, const Conversion& conversion)
    : sink_(sink), conversion_(conversion), step_(conversion.make_step()), partial_(conversion.in_size) {}

void Converter::update(ByteView bytes) {
  const size_t unit = conversion_.in_size;
  if (held_ != 0) {
    held_ += move_front(bytes, MutableBytes(partial_).subspan(held_));
    if (held_ < unit) return;
    convert_unit(partial_);
  }
  for (; bytes.size() >= unit; bytes = bytes.subspan(unit)) convert_unit(bytes.first(unit));
  flush();
  held_ = move_front(bytes, partial_);
}

void Converter::finish() {
  convert_unit(ByteView(partial_).first(held_));
  flush();
}

void Converter::convert_unit(ByteView unit) {
  const size_t size = conversion_.out_size_for(unit.size());
  if (out_.size() < waiting_ + size) out_.resize(waiting_ + size);
  step_(number_++, unit, MutableBytes(out_).subspan(waiting_, size));
  waiting_ += size;
  if (waiting_ == kUnitsPerWrite * conversion_.out_size) flush();
}

void Converter::flush() {
  if (waiting_ != 0) sink_.write(ByteView(out_).first(std::exchange(waiting_, 0)));
}

}  // namespace gcmcrypt::io
