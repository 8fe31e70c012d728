// Where an output may go, and what each kind leaves behind.
#include <unistd.h>

#include "base/path.h"
#include "batch/scratch.h"
#include "cmd/batch/mtimes.h"
#include "cmd/batch/staged_output.h"

namespace gcmcrypt::cmd {
namespace {

namespace fs = std::filesystem;

class Outputs : public InScratch {
 protected:
  static Destination examine(const std::string& path, const OutputOptions& options) {
    return examine_destination({.output = path}, options, [](const std::string&, const struct stat&) {});
  }
  static auto entries() { return std::distance(fs::directory_iterator("."), {}); }
};

TEST_F(Outputs, FollowALinkOnlyIfItIsNamed) {
  put("file");
  fs::create_symlink("file", "to-file");
  fs::create_symlink("/dev/null", "to-device");
  for (const char* link : {"to-file", "to-device"}) {
    EXPECT_THROW(examine(link, {}), Error);
    const Destination unnamed = examine(link, {.force = true});
    EXPECT_EQ(unnamed.path, link);
    EXPECT_FALSE(unnamed.is_direct || unnamed.replaces_file());
  }
  EXPECT_EQ(examine("to-file", {.path = "to-file", .force = true}).path, here_ + "/file");
  EXPECT_TRUE(examine("to-device", {.path = "to-device"}).is_direct);
}

TEST_F(Outputs, LeaveNothingUnlessCommitted) {
  FileOutput::create("dropped", Content::kPlaintext).sink().write(as_bytes("text"));
  EXPECT_EQ(entries(), 0);
  FileOutput output = FileOutput::create("kept", Content::kPlaintext);
  output.sink().write(as_bytes("text"));
  output.commit();
  EXPECT_EQ(content_of("kept"), "text");
  EXPECT_EQ(entries(), 1);
}

TEST_F(Outputs, NeverTakeANameThatWasTakenMeanwhile) {
  FileOutput output = FileOutput::create("name", Content::kPlaintext);
  put("name", "theirs");
  EXPECT_THROW(output.commit(), Error);
  EXPECT_EQ(content_of("name"), "theirs");
  ASSERT_EQ(mkfifo("fifo", 0600), 0);
  EXPECT_THROW(FileOutput::create("fifo", Content::kPlaintext), Error);
}

TEST_F(Outputs, ReplaceTheirInputOnlyIfItIsUnchanged) {
  for (const bool is_changed : {false, true}) {
    put("file", "old");
    fs::permissions("file", fs::perms{0640});
    io::FileSource input(File::open("file"));
    input.peek(8);
    InPlaceOutput output("file", {Content::kCiphertext, &input});
    output.sink().write(as_bytes("ours"));
    if (is_changed) {
      put("file", "theirs");
      EXPECT_THROW(output.commit(), Error);
    } else {
      output.commit();
    }
    EXPECT_EQ(content_of("file"), is_changed ? "theirs" : "ours");
    EXPECT_EQ(fs::status("file").permissions(), fs::perms{0640});
  }
}

TEST_F(Outputs, ReachTheirFullSizeOnlyByAWrite) {
  const Bytes zeros(1 * kMiB);
  for (const bool is_sparse : {false, true}) {
    const StagedFile staged("file", 0600);
    FileSink sink(staged, is_sparse);
    const auto size = [&] { return static_cast<size_t>(staged.file().status().st_size); };
    const auto offset = sink.reserve(zeros.size());
    if (!offset) GTEST_SKIP() << "this file system is written in order";
    EXPECT_LT(size(), zeros.size());
    sink.write_at(*offset, zeros);
    sink.write(zeros);
    EXPECT_EQ(size(), 2 * zeros.size() - (is_sparse ? 1 : 0));
    sink.finish();
    EXPECT_EQ(size(), 2 * zeros.size());
  }
}

struct stat with_times(dev_t device, timespec mtime, timespec ctime = {}) {
  struct stat status {};
  status.st_dev = device;
  status.st_mtim = mtime;
  status.st_ctim = ctime;
  return status;
}

TEST(Mtimes, MatchOnlyAsACoarserFileSystemRoundsThem) {
  const struct stat input = with_times(1, {1001, 123'456'789});
  for (const timespec rounded : {timespec{1001, 123'456'700}, {1001, 120'000'000}, {1001, 0}, {1002, 0}}) {
    EXPECT_TRUE(has_mtime_of(with_times(2, rounded), input));
    EXPECT_FALSE(has_mtime_of(with_times(1, rounded), input));
    EXPECT_FALSE(has_mtime_of(with_times(2, rounded, {5, 1}), input));
  }
  EXPECT_FALSE(has_mtime_of(with_times(2, {1003, 0}), input));
}

TEST_F(Outputs, HaveAnAgeThatIsFoundWithoutATrace) {
  const struct stat input = with_times(1, {1'600'000'000, 0});
  EXPECT_EQ(age_of("out", with_times(1, {1'500'000'000, 0}), input), OutputAge::kOlder);
  EXPECT_EQ(age_of("out", input, input), OutputAge::kSame);
  EXPECT_EQ(age_of("out", with_times(1, {1'600'000'000, 1}), input), OutputAge::kNewer);
  EXPECT_EQ(entries(), 0);
}

}  // namespace
}  // namespace gcmcrypt::cmd
