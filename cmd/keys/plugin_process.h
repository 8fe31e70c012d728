// One run of an age plugin: finding and starting it, and trading stanzas with it in bounded memory.
#pragma once

#include "base/error.h"
#include "cmd/process/child.h"
#include "keys/stanza.h"

namespace gcmcrypt::cmd {

// The path of age-plugin-NAME, from the absolute entries of PATH. If there is none, that is Failure::kSystem.
std::string find_plugin(std::string_view name);

class PluginProcess {
 public:
  PluginProcess(std::string_view name, std::string_view state_machine);
  // Gives the plugin a moment to exit, and then kills it.
  ~PluginProcess();

  // "age-plugin-NAME".
  const std::string& program() const { return program_; }

  // These queue what the next receive() or the destructor sends.
  void send(ByteView words, ByteView body = {}) { keys::append_stanza(unsent_, words, body); }
  void send(std::string_view words, ByteView body = {}) { send(as_bytes(words), body); }
  void send_stanzas(ByteView text) { append(unsent_, text); }
  // Waits for as long as the plugin runs, since it may be waiting for a person. Failure::kSystem if it ends,
  // floods, or sends anything but a stanza.
  keys::Stanza receive();

  // "age-plugin-NAME: cause".
  Error error(Failure failure, const std::string& cause, Reason reason = Reason::kOther) const;

 private:
  // False if nothing could be moved in that time.
  bool move_bytes(int milliseconds);
  void write_some();
  void read_some(Descriptor& from, SecretBytes& to);
  // Empty if it had to be killed.
  std::optional<Child::Ending> stop();
  [[noreturn]] void fail_as_ended();

  std::string program_;
  Descriptor input_, output_, errors_;  // our ends of its standard streams, each closed at its end
  SecretBytes unsent_, unread_, error_text_;
  size_t parsed_ = 0;  // of unread_
  size_t received_ = 0;
  std::optional<Child> child_;
};

}  // namespace gcmcrypt::cmd
