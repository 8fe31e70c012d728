#include "io/pipeline.h"

#include <gtest/gtest.h>

#include <mutex>
#include <numeric>

namespace gcmcrypt::format {
namespace {

constexpr size_t kUnit = 8;

// Zeros, of a size that need not be the one it states.
class MisstatedSource : public io::Source {
 public:
  MisstatedSource(uint64_t stated, uint64_t real) : io::Source("source"), stated_(stated), real_(real) {}
  std::optional<uint64_t> size() const override { return stated_; }
  size_t read_at(uint64_t position, MutableBytes buffer) const override {
    return std::min(buffer.size(), real_ - std::min(real_, position));
  }

 private:
  size_t fetch(MutableBytes buffer) override { return read_at(position(), buffer); }
  void move_to(uint64_t) override {}

  uint64_t stated_;
  uint64_t real_;
};

// Records each call. A unit's output is its number.
struct Recorder {
  void run(uint64_t stated, uint64_t real) {
    const auto step = [this](uint64_t number, ByteView in, MutableBytes out) {
      if (number >= first_bad) throw Error(Failure::kDamaged, std::to_string(number));
      const std::lock_guard lock(mutex);
      (in.size() == kUnit ? whole : short_ones).push_back(number);
      std::copy_n(big_endian(number).begin(), out.size(), out.begin());
    };
    MisstatedSource source(stated, real);
    io::convert(source, sink, {kUnit, kUnit, [&] { return step; }}, 5);
  }

  void expect_output_in_order() const {
    for (uint64_t number = 0; number < sink.content.size() / kUnit; ++number) {
      ASSERT_EQ(load_big_endian<uint64_t>(&sink.content[number * kUnit]), number);
    }
  }

  uint64_t first_bad = UINT64_MAX;
  std::mutex mutex;
  std::vector<uint64_t> whole;
  std::vector<uint64_t> short_ones;
  io::MemorySink sink;
};

// A number is an IV: none may come twice.
TEST(Pipeline, ConvertsEachUnitOnceUpToTheTrueEnd) {
  for (const uint64_t real : {0U, 7U, 8U, 511U, 512U, 513U, 40960U, 40967U}) {
    for (const uint64_t stated : {uint64_t{0}, real / 2, real}) {
      SCOPED_TRACE(testing::Message() << real << " bytes, stated as " << stated);
      Recorder recorder;
      recorder.run(stated, real);
      std::vector<uint64_t> expected(real / kUnit);
      std::iota(expected.begin(), expected.end(), 0);
      std::ranges::sort(recorder.whole);
      EXPECT_EQ(recorder.whole, expected);
      EXPECT_EQ(recorder.short_ones, std::vector{real / kUnit});
      EXPECT_EQ(recorder.sink.content.size(), real);
      recorder.expect_output_in_order();
    }
  }
}

TEST(Pipeline, MakesNoLastUnitIfTheThreadsFindTheSourceShort) {
  Recorder recorder;
  EXPECT_THROW(recorder.run(40960, 20001), Error);
  EXPECT_TRUE(recorder.short_ones.empty());
}

TEST(Pipeline, ReportsTheFirstFailureAndWritesNothingPastIt) {
  for (uint64_t bad = 0; bad < 2000; bad += 37) {
    Recorder recorder;
    recorder.first_bad = bad;
    try {
      recorder.run(40960, 40960);
      FAIL() << "no error for unit " << bad;
    } catch (const Error& error) {
      EXPECT_EQ(error.what(), std::to_string(bad));
    }
    EXPECT_LE(recorder.sink.content.size(), bad * kUnit);
    recorder.expect_output_in_order();
  }
}

}  // namespace
}  // namespace gcmcrypt::format
