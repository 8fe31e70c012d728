// Where bytes go.
#pragma once

#include <optional>

#include "base/descriptor.h"
#include "base/error.h"
#include "io/pipe_widener.h"

namespace gcmcrypt::io {

class Sink {
 public:
  Sink() = default;
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  virtual void write(ByteView bytes) = 0;

  // Announces that at least `size` more bytes will come. A sink without room for them throws.
  virtual void expect(uint64_t /*size*/) {}

  // Sets the next `size` bytes aside and returns their offset, if this sink can be filled out of order.
  // Any number of threads may then call write_at() within them.
  virtual std::optional<uint64_t> reserve(uint64_t /*size*/) { return std::nullopt; }
  virtual void write_at(uint64_t /*offset*/, ByteView) {
    throw system_error("cannot write out of order", ESPIPE);
  }
};

// A pipe, a device, or a file that someone else opened: strictly in order.
class StreamSink : public Sink {
 public:
  explicit StreamSink(const File& file) : file_(file) {}
  void write(ByteView bytes) override {
    widener_.count(file_, bytes.size());
    file_.write(bytes);
  }

 private:
  const File& file_;
  PipeWidener widener_;
};

class NullSink : public Sink {
 public:
  void write(ByteView) override {}
  std::optional<uint64_t> reserve(uint64_t) override { return 0; }
  void write_at(uint64_t, ByteView) override {}
};

class MemorySink : public Sink {
 public:
  void write(ByteView bytes) override { append(content, bytes); }

  SecretBytes content;
};

}  // namespace gcmcrypt::io
