// One edit, from the plaintext's appearing in memory to its going.
#pragma once

#include <functional>

#include "format/gcm/audience.h"
#include "io/sink.h"
#include "io/source.h"

namespace gcmcrypt::cmd {

struct EditPlan {
  std::string path;
  const format::Audience& audience;
  bool armor = false;
  // Writes the data that the editor starts with.
  std::function<void(io::Sink&)> load;
  // Puts the changed data at `path`, or throws.
  std::function<void(io::FileSource&)> store;
};

// Returns whether the data changed, and so was stored. If the editor or `store` fails, changed data is
// rescued and the error, Failure::kSystem, says where to.
bool edit_data(const EditPlan& plan);

}  // namespace gcmcrypt::cmd
