#include "cmd/range.h"

#include <cstdlib>

#include "base/text.h"
#include "cmd/console.h"

namespace gcmcrypt::cmd {
namespace {

class CountingSink : public io::Sink {
 public:
  explicit CountingSink(io::Sink& out) : out_(out) {}

  void write(ByteView bytes) override {
    out_.write(bytes);
    count_ += bytes.size();
  }
  uint64_t count() const { return count_; }

 private:
  io::Sink& out_;
  uint64_t count_ = 0;
};

uint64_t least_expected(format::Range range) {
  if (range.length != format::Range().length) return range.length;
  return range.from_end ? range.start : std::min<uint64_t>(range.start, 1);
}

}  // namespace

void write_range(const format::UnlockedFile& file, format::Range range, io::Sink& out) {
  CountingSink counter(out);
  const char* temporary = std::getenv("TMPDIR");
  format::decrypt_range(file, range, counter, temporary != nullptr && *temporary != 0 ? temporary : "/tmp");
  if (counter.count() >= least_expected(range)) return;
  warn(file.records().name() + ": --range reaches past the end of the data, so it gave " +
       counted(counter.count(), "byte"));
}

}  // namespace gcmcrypt::cmd
