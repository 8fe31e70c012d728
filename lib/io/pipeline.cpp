#include "io/pipeline.h"

#include <algorithm>
#include <condition_variable>
#include <cstring>
#include <mutex>

#include "base/cpus.h"

namespace gcmcrypt::io {
namespace {

// A batch's input and output fit in L2 together.
constexpr size_t kBatchUnits = 16;
// Below this, starting a thread costs more than it saves.
constexpr uint64_t kBatchesPerThread = 4;
// When batches must be written in order, more threads would only queue.
constexpr unsigned kMostThreadsInTurn = 16;

// Starts on a cache line. The kernel's copies to and from the page cache, and our vector loads, are
// slower at the 16 bytes past one that the allocator would give.
class Buffer {
 public:
  explicit Buffer(size_t size) : storage_(size + kCacheLine) {
    const size_t past_line = reinterpret_cast<uintptr_t>(storage_.data()) % kCacheLine;
    bytes = MutableBytes(storage_).subspan(kCacheLine - past_line, size);
  }
  Buffer(const Buffer&) = delete;

  MutableBytes bytes;

 private:
  static constexpr size_t kCacheLine = 64;
  SecretBytes storage_;
};

// One thread's buffers and step.
class BatchConverter {
 public:
  BatchConverter(const Conversion& conversion, size_t units)
      : conversion_(conversion),
        step_(conversion.make_step()),
        in_(units * conversion.in_size),
        out_(units * conversion.out_size) {}

  MutableBytes input() { return in_.bytes; }

  ByteView convert_units(uint64_t first, size_t count) {
    const auto [in_size, out_size] = std::pair(conversion_.in_size, conversion_.out_size);
    for (size_t i = 0; i < count; ++i) {
      step_(first + i, input().subspan(i * in_size, in_size), out_.bytes.subspan(i * out_size, out_size));
    }
    return out_.bytes.first(count * out_size);
  }

  ByteView convert_last(uint64_t number, size_t size) {
    const MutableBytes out = out_.bytes.first(conversion_.out_size_for(size));
    step_(number, input().first(size), out);
    return out;
  }

 private:
  const Conversion& conversion_;
  Conversion::Step step_;
  Buffer in_;
  Buffer out_;
};

// Hands out batches, orders their writes where that is needed, and keeps the earliest failure.
class Schedule {
 public:
  explicit Schedule(uint64_t batches) : limit_(batches) {}

  std::optional<uint64_t> claim() {
    const std::lock_guard lock(mutex_);
    return claimed_ < limit_ ? std::optional(claimed_++) : std::nullopt;
  }

  // Skips the write if an earlier batch has failed.
  void write_in_turn(uint64_t batch, Sink& sink, ByteView bytes) {
    std::unique_lock lock(mutex_);
    turn_of(batch).wait(lock, [&] { return written_ == batch || limit_ <= batch; });
    if (limit_ <= batch) return;
    lock.unlock();
    sink.write(bytes);
    lock.lock();
    turn_of(++written_).notify_one();
  }

  void fail(uint64_t batch) {
    const std::lock_guard lock(mutex_);
    if (batch >= limit_) return;
    limit_ = batch;
    failure_ = std::current_exception();
    for (std::condition_variable& turn : turns_) turn.notify_all();
  }

  void rethrow_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  // Waiting batches have consecutive numbers, and each has a thread, so no two share a condition variable.
  std::condition_variable& turn_of(uint64_t batch) { return turns_[batch % turns_.size()]; }

  std::mutex mutex_;
  std::array<std::condition_variable, kMostThreadsInTurn> turns_;
  uint64_t limit_;
  uint64_t claimed_ = 0;
  uint64_t written_ = 0;
  std::exception_ptr failure_;
};

void convert_batches(Source& source, Sink& sink, const Conversion& conversion, uint64_t batches,
                     unsigned threads) {
  const uint64_t start = source.position();
  const size_t in_size = kBatchUnits * conversion.in_size;
  const size_t out_size = kBatchUnits * conversion.out_size;
  const std::optional<uint64_t> reserved = sink.reserve(batches * out_size);

  Schedule schedule(batches);
  run_on_threads(reserved ? threads : std::min(threads, kMostThreadsInTurn), [&] {
    BatchConverter converter(conversion, kBatchUnits);
    while (const auto batch = schedule.claim()) {
      try {
        source.read_exactly_at(start + *batch * in_size, converter.input());
        const ByteView out = converter.convert_units(*batch * kBatchUnits, kBatchUnits);
        if (reserved) {
          sink.write_at(*reserved + *batch * out_size, out);
        } else {
          schedule.write_in_turn(*batch, sink, out);
        }
      } catch (...) {
        schedule.fail(*batch);
      }
    }
  });
  schedule.rethrow_failure();
  source.seek(start + batches * in_size);
}

void convert_to_end(Source& source, Sink& sink, const Conversion& conversion, uint64_t number, size_t units) {
  BatchConverter converter(conversion, units);
  const MutableBytes input = converter.input();
  size_t held = 0;
  while (const size_t count = source.read_some(input.subspan(held))) {
    const size_t whole = (held + count) / conversion.in_size;
    held = (held + count) % conversion.in_size;
    if (whole == 0) continue;
    sink.write(converter.convert_units(number, whole));
    number += whole;
    std::memmove(input.data(), input.data() + whole * conversion.in_size, held);
  }
  sink.write(converter.convert_last(number, held));
}

}  // namespace

void convert(Source& source, Sink& sink, const Conversion& conversion, unsigned threads) {
  const std::optional<uint64_t> size = source.size();
  if (!size) return convert_to_end(source, sink, conversion, 0, kBatchUnits);

  const uint64_t left = *size - std::min(*size, source.position());
  const uint64_t units = left / conversion.in_size;
  sink.expect(units * conversion.out_size + conversion.out_size_for(left % conversion.in_size));
  const uint64_t batches = units >= kBatchesPerThread * kBatchUnits ? units / kBatchUnits : 0;
  if (batches != 0) {
    const auto useful = static_cast<unsigned>(std::min<uint64_t>(threads, batches / kBatchesPerThread));
    convert_batches(source, sink, conversion, batches, useful);
  }
  const uint64_t done = batches * kBatchUnits;
  convert_to_end(source, sink, conversion, done, std::min<uint64_t>(units - done + 1, kBatchUnits));
}

}  // namespace gcmcrypt::io
