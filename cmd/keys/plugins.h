// The client of C2SP's age-plugin.md: its state machines recipient-v1 and identity-v1.
#pragma once

#include <memory>

#include "format/gcm/plugins.h"

namespace gcmcrypt::cmd {

// Each call runs the program that its key names, once, and may use the terminal.
std::shared_ptr<format::Plugins> installed_plugins();

}  // namespace gcmcrypt::cmd
