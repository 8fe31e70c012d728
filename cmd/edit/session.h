// One edit: decrypting into a private folder, running the editor, and storing or rescuing the result.
#pragma once

#include <functional>

#include "cmd/edit/rescue.h"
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
  // Called when a rescue is needed, since `audience` may be out of date by then.
  std::function<void(Rescue&)> check_audience = [](Rescue&) {};
  // The header must change, even if the data does not.
  bool always_stores = false;
};

// Stores the data if it changed; otherwise says `if_unchanged`. If the editor or `store` fails, changed data
// and the editor's recovery files are rescued, and the error, Failure::kSystem, says where to.
void edit_data(const EditPlan& plan, const std::string& if_unchanged);

}  // namespace gcmcrypt::cmd
