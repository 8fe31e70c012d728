// Which files a run takes, and what their outputs are called.
#include "base/error.h"
#include "batch/scratch.h"
#include "cmd/batch/job_list.h"

namespace gcmcrypt::cmd {
namespace {

using Lines = std::vector<std::string>;

class Walk : public InScratch {
 protected:
  // A line for each file: "input>output", "-omitted", or "!" for an error.
  static Lines walk(const JobPlan& plan) {
    Lines lines;
    JobList jobs(plan, [&](Omission, const std::string& path) { lines.push_back("-" + path); });
    for (;;) {
      try {
        const auto job = jobs.next();
        if (!job) return lines;
        if (job->kind != Job::Kind::kDirectory) lines.push_back(job->input + ">" + job->output);
      } catch (const Error&) {
        lines.emplace_back("!");
      }
    }
  }

  static JobPlan plan(Lines operands, Naming::Rule rule, std::optional<std::string> directory = {}) {
    return {std::move(operands), {rule}, true, {}, {}, std::move(directory)};
  }

  // What `glob` leaves out of `operand`, as paths below that.
  static std::string excluded(const std::string& glob, const std::string& operand) {
    JobPlan filtered = plan({operand}, Naming::Rule::kAddSuffix);
    filtered.excluded = {glob};
    if (excludes_every_operand(filtered)) return "all";
    std::set<std::string> paths;
    for (const std::string& line : walk(filtered)) {
      if (line.starts_with('-')) paths.insert(line.substr(operand.size() + 2));
    }
    std::string text;
    for (const std::string& path : paths) text += (text.empty() ? "" : " ") + path;
    return text;
  }
};

TEST_F(Walk, TakesFilesBeforeDirectoriesAndPassesOverItsOwnSuffix) {
  for (const char* path : {"t/sub/c", "t/z", "t/a", "t/old.gcm"}) put(path);
  EXPECT_EQ(walk(plan({"t"}, Naming::Rule::kAddSuffix)),
            (Lines{"-t/old.gcm", "t/a>t/a.gcm", "t/z>t/z.gcm", "t/sub/c>t/sub/c.gcm"}));
}

TEST_F(Walk, MergesTreesAndRefusesBothInputsOfOneOutput) {
  for (const char* path : {"l/d/same.gcm", "l/d/a.gcm", "r/d/same.gcm", "r/d/z.gcm", "out/x"}) put(path);
  EXPECT_EQ(walk(plan({"l", "r"}, Naming::Rule::kStripSuffix, "out")),
            (Lines{"l/d/a.gcm>out/d/a", "!", "!", "r/d/z.gcm>out/d/z"}));
}

TEST_F(Walk, GoesOnAfterAnOperandThatGivesNoName) {
  EXPECT_EQ(walk(plan({"plain", ".gcm", "-.gcm", "-"}, Naming::Rule::kStripSuffix)),
            (Lines{"!", "!", "-.gcm>./-", "->-"}));
}

TEST_F(Walk, ExcludesByEachFormOfPattern) {
  for (const char* path : {"a.o", "cache/x", "src/cache/x", "src/b.o", "src/deep/c.o", "src/home", "[1]/x"})
    put(std::string("users/home/") + path);
  const std::pair<std::string, std::string> cases[] = {
      {"cache", "cache src/cache"},
      {"**/cache", "cache src/cache"},
      {"/cache", "cache"},
      {"./cache/", "cache"},
      {"home/cache", "cache"},
      {"/home/cache", "cache"},
      {"users/home/cache", "cache"},
      {"./users//home/cache", "cache"},
      {here_ + "/users/home/cache", "cache"},
      {here_ + "/users/*/cache", "cache"},
      {"cache/**", "cache/x"},
      {"src/*.o", "src/b.o"},
      {"/*.o", "a.o"},
      {"src/**/*.o", "src/b.o src/deep/c.o"},
      {"src/**.o", "src/b.o src/deep/c.o"},
      {"home/[1]", "[1]"},
      {"deep/c.o", ""},
      {"a.o/", ""},
      {"users", ""},
      {"/home", ""},
      {"**/users/**", ""},
      {"home", "all"},
      {"users/home/", "all"},
      {here_ + "/users/home", "all"},
  };
  for (const std::string& operand :
       {std::string("users/home"), std::string("./users/home"), here_ + "/users/home"}) {
    for (const auto& [glob, wanted] : cases)
      EXPECT_EQ(excluded(glob, operand), wanted) << glob << " in " << operand;
  }
}

TEST_F(Walk, DoesNotTakeTheDotsOfAnOperandForAName) {
  put("t/.git/x");
  for (const char* operand : {"t/.", "t/.git/.."}) EXPECT_EQ(excluded(".*", operand), ".git");
}

TEST_F(Walk, ExcludesAListedFileWithItsDirectory) {
  put("t/cache/x");
  for (const char* glob : {"cache", "cache/", "t/cache", "/t/cache/x", "**/x"})
    EXPECT_EQ(excluded(glob, "./t/cache/x"), "all") << glob;
  EXPECT_EQ(excluded("x/", "t/cache/x"), "");
}

}  // namespace
}  // namespace gcmcrypt::cmd
