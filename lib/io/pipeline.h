// Moving fixed-size units from a source to a sink through a conversion, on several threads.
#pragma once

#include <functional>

#include "io/sink.h"
#include "io/source.h"

namespace gcmcrypt::io {

struct Conversion {
  // Turns unit `number` of the input into that of the output, or throws.
  using Step = std::function<void(uint64_t number, ByteView in, MutableBytes out)>;

  // A last unit's output is shorter by as much as its input, or else empty.
  size_t out_size_for(size_t size) const { return out_size - std::min(in_size - size, out_size); }

  size_t in_size;
  size_t out_size;
  // Each thread makes a step of its own.
  std::function<Step()> make_step;
};

// Converts each whole unit exactly once, and then what is left at the source's true end: a last unit, which
// is shorter and perhaps empty.
//
// A source with a size is shared among the threads, each of which reads, converts and writes its own
// batch, so that the data stays in one core's cache. Anything else is converted as it arrives.
// After a failure, what the sink got in order is a prefix of the right output.
void convert(Source& source, Sink& sink, const Conversion& conversion, unsigned threads);

}  // namespace gcmcrypt::io
