// What an age plugin may say to the user or ask of them, in either of its state machines.
#pragma once

#include "cmd/keys/plugin_process.h"
#include "cmd/keys/prompt.h"

namespace gcmcrypt::cmd {

class PluginDialogue {
 public:
  // `plugin` must outlive it.
  explicit PluginDialogue(PluginProcess& plugin) : plugin_(plugin) {}

  // Shows the plugin's messages and asks its questions, until it sends a command of the type `wanted`, which
  // is acknowledged and returned. Empty once it is done. If it reports an error, that is thrown: as `refusal`
  // if it blames a key or a stanza, and otherwise as Failure::kSystem.
  std::optional<keys::Stanza> next(std::string_view wanted, Failure refusal);
  bool has_sent_secret() const { return has_sent_secret_; }

 private:
  Error failure_of(const keys::Stanza& ending, Failure refusal) const;
  void show(const keys::Stanza& message);
  void ask(const keys::Stanza& request);
  void confirm(const keys::Stanza& request, const Prompt& prompt, const std::string& question);
  std::string attributed(ByteView text);

  PluginProcess& plugin_;
  SecretBytes last_message_;
  size_t commands_ = 0;
  size_t lines_shown_ = 0;
  bool lacked_terminal_ = false;
  bool has_sent_secret_ = false;
};

}  // namespace gcmcrypt::cmd
