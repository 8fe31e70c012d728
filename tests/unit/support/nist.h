// Reads NIST's CAVP response files.
#pragma once

#include <algorithm>
#include <fstream>
#include <map>

#include "support/samples.h"
#include "support/vectors.h"

namespace gcmcrypt::test {

struct NistCase {
  std::string place;    // file and line
  std::string section;  // the latest line in brackets
  bool must_fail = false;
  std::map<std::string, Bytes> fields;

  const Bytes& operator[](const std::string& name) const { return fields.at(name); }
};

inline constexpr const char* kNoNistFiles = "NIST's files are missing: set GCMCRYPT_VECTORS";

inline bool have_nist_files() { return std::filesystem::exists(vector_path("nist")); }

// The cases of every file whose name starts with `prefix`.
inline std::vector<NistCase> read_nist_files(std::string_view prefix) {
  std::vector<NistCase> cases;
  for (const auto& entry : std::filesystem::directory_iterator(vector_path("nist"))) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(prefix)) continue;
    std::ifstream file(entry.path());
    std::string line, section;
    for (int number = 1; std::getline(file, line); ++number) {
      std::erase_if(line, [](char c) { return c == ' ' || c == '\r'; });
      const size_t equals = line.find('=');
      if (line.empty() || line.starts_with('#')) continue;
      if (line.starts_with('[')) {
        section = line;
      } else if (line.starts_with("Count=") || line.starts_with("COUNT=")) {
        cases.push_back({name + ":" + std::to_string(number), section, false, {}});
      } else if (line == "FAIL") {
        cases.back().must_fail = true;
      } else {
        cases.back().fields[line.substr(0, equals)] = from_hex(std::string_view(line).substr(equals + 1));
      }
    }
  }
  return cases;
}

}  // namespace gcmcrypt::test
