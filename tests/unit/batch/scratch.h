#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <sstream>

namespace gcmcrypt::cmd {

// Each test runs in an empty directory of its own.
class InScratch : public testing::Test {
 protected:
  void SetUp() override {
    std::string path = testing::TempDir() + "gcmcrypt-batch-XXXXXX";
    ASSERT_NE(mkdtemp(path.data()), nullptr);
    std::filesystem::current_path(path);
    here_ = std::filesystem::current_path();
  }

  void TearDown() override {
    std::filesystem::current_path(start_);
    std::filesystem::remove_all(here_);
  }

  static void put(const std::filesystem::path& path, const std::string& text = "") {
    if (path.has_parent_path()) std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text;
  }

  static std::string content_of(const std::string& path) {
    return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
  }

  std::string here_;

 private:
  std::filesystem::path start_ = std::filesystem::current_path();
};

}  // namespace gcmcrypt::cmd
