// What `inspect` says of a file.
#pragma once

#include "cmd/readers/names.h"
#include "format/gcm/reader.h"

namespace gcmcrypt::cmd {

struct Description {
  // What only a key shows.
  struct Sealed {
    std::optional<Keys> recipients;  // empty if they are hidden
    std::optional<format::Provenance> provenance;
  };

  std::string path;
  const format::Header& header;
  bool is_armored = false;
  uint64_t data_size = 0;
  std::optional<Sealed> sealed{};
};

Description::Sealed describe_sealed(const format::UnlockedHeader& file);

// Both end with a newline, and are safe on a terminal.
std::string as_json(const Description& file, const Names& names);
std::string as_lines(const Description& file, const Names& names);

}  // namespace gcmcrypt::cmd
