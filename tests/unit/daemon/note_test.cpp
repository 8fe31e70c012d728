#include "daemon/upgrade/note.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace gcmcrypt::daemon {
namespace {

// Every later release must read this.
TEST(Note, ReadsWhatTheFirstUpgradingReleaseWrote) {
  const Note note = Note::parse(R"({"program":"2f62ff","program_descriptor":9,"checked_files":12,
      "start_time":1700000000,"upgrades":2,"lost_log_lines":5,"callers":[8],
      "control":[{"descriptor":14,"received":"72656c"}],"http":[{"descriptor":15,"received":""}]})");
  EXPECT_EQ(note.program, "/b\xff");
  EXPECT_EQ(note.program_descriptor, 9);
  EXPECT_EQ(note.start_time, 1'700'000'000);
  EXPECT_EQ(note.upgrades, 2U);
  EXPECT_EQ(note.lost_log_lines, 5U);
  EXPECT_EQ(note.control.at(0).received, "rel");
  EXPECT_EQ(note.descriptors(), (std::vector{8, 12, 14, 15}));
  EXPECT_THROW(Note::parse("{}"), Error);
}

}  // namespace
}  // namespace gcmcrypt::daemon
