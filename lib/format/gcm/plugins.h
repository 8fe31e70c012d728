// What slots of type 6 need from an age plugin. The library runs no program: the command implements this.
#pragma once

#include "keys/any_key.h"

namespace gcmcrypt::format {

using PluginSecret = Secret<16>;

// Calls may come from any thread, but one at a time. Results and errors are remembered for the run, so a
// plugin is not asked the same thing twice.
class Plugins {
 public:
  virtual ~Plugins() = default;

  // `key` is a plugin's recipient or identity. Returns the stanzas, as in an age header but with no version
  // or "---" line.
  virtual Bytes wrap(const keys::AnyKey& key, const PluginSecret& secret) = 0;

  // `stanzas` has those of each plugin slot of one file, and is not yet checked in any way. Returns the
  // secrets that the plugin found, each with its index in `stanzas`: none if `identity` fits no slot.
  using Found = std::vector<std::pair<size_t, PluginSecret>>;
  virtual Found unwrap(const keys::AnyKey& identity, const std::vector<ByteView>& stanzas) = 0;
};

}  // namespace gcmcrypt::format
