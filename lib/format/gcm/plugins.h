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

  // Fails now, before any work, if wrap() would fail for want of the program.
  virtual void require(const keys::AnyKey& /*key*/) {}

  // `key` is a plugin's recipient or identity. Returns the stanzas, as in an age header but with no version
  // or "---" line.
  virtual Bytes wrap(const keys::AnyKey& key, const PluginSecret& secret) = 0;

  // `stanzas` has those of each plugin slot of one file, and is not yet checked in any way. Returns the
  // secret of one of them, or nothing if `identity` fits no slot.
  using Found = std::optional<PluginSecret>;
  virtual Found unwrap(const keys::AnyKey& identity, const std::vector<ByteView>& stanzas) = 0;
};

}  // namespace gcmcrypt::format
