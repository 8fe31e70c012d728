// Where bytes go.
#pragma once

#include <optional>

#include "base/descriptor.h"

namespace gcmcrypt::io {

class Sink {
 public:
  Sink() = default;
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  virtual void write(ByteView bytes) = 0;

  // Sets the next `size` bytes aside and returns their offset, if this sink can be filled out of order.
  // Any number of threads may then call write_at() within them.
  virtual std::optional<uint64_t> reserve(uint64_t /*size*/) { return std::nullopt; }
  virtual void write_at(uint64_t offset, ByteView bytes);
};

// A pipe, a device, or a file that someone else opened: strictly in order.
class StreamSink : public Sink {
 public:
  explicit StreamSink(const File& file);
  void write(ByteView bytes) override { file_.write(bytes); }

 private:
  const File& file_;
};

// A new, empty regular file.
class FileSink : public Sink {
 public:
  explicit FileSink(const File& file) : file_(file) {}
  void write(ByteView bytes) override;
  std::optional<uint64_t> reserve(uint64_t size) override;
  void write_at(uint64_t offset, ByteView bytes) override { file_.write_at(offset, bytes); }

 private:
  const File& file_;
  uint64_t size_ = 0;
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
