// `gcmcryptd probe`: whether all that a configuration dials answers.
#pragma once

#include <functional>

#include "daemon/config/settings.h"

namespace gcmcrypt::daemon {

// Tries them all at once, or only those of the tunnel `name`, and prints a line for each. Returns whether
// all answered. It sends no application's byte. Throws Failure::kUsage if there is no such tunnel.
bool probe(const Settings& settings, const std::optional<std::string>& name,
           const std::function<void(std::string_view)>& print);

}  // namespace gcmcrypt::daemon
