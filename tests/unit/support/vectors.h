// Finds the published test vectors, which are kept outside the repository.
#pragma once

#include <cstdlib>
#include <filesystem>

namespace gcmcrypt::test {

// A test calls GTEST_SKIP() if the path does not exist.
inline std::filesystem::path vector_path(const std::filesystem::path& name) {
  const char* root = std::getenv("GCMCRYPT_VECTORS");
  return (root != nullptr ? root : SOURCE_DIR "/../shared/vectors") / name;
}

}  // namespace gcmcrypt::test
