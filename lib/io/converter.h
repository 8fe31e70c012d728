// What convert() does, for input that is pushed in pieces of any size.
#pragma once

#include "io/pipeline.h"

namespace gcmcrypt::io {

// It works on the calling thread. Whole units go straight from the caller's memory, and `sink` is never given
// zero bytes. After a call has thrown, it must not be used again.
class Converter {
 public:
  Converter(Sink& sink, const Conversion& conversion);

  void update(ByteView bytes);
  // Converts what is left: the last unit, shorter and perhaps empty.
  void finish();

 private:
  // Converts `unit` onto the output that is waiting, and writes that once it is full.
  void convert_unit(ByteView unit);
  void flush();

  Sink& sink_;
  Conversion conversion_;
  Conversion::Step step_;
  uint64_t number_ = 0;
  SecretBytes partial_;
  size_t held_ = 0;  // in partial_: less than a unit
  SecretBytes out_;
  size_t waiting_ = 0;  // in out_
};

}  // namespace gcmcrypt::io
