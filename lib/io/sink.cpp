#include "io/sink.h"

#include "base/error.h"

namespace gcmcrypt::io {

void Sink::write_at(uint64_t, ByteView) { throw system_error("cannot write out of order", ESPIPE); }

void StreamSink::write(ByteView bytes) {
  widener_.count(file_, bytes.size());
  file_.write(bytes);
}

}  // namespace gcmcrypt::io
