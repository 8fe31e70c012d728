#include "cmd/keys/plugins.h"

#include "base/text.h"
#include "cmd/keys/plugin_dialogue.h"
#include "format/gcm/slots/kind.h"
#include "keys/kinds/plugin.h"

namespace gcmcrypt::cmd {
namespace {

constexpr size_t kMostStanzaBytes = format::kMaxSlotBodySize - format::kSaltedEndSize;

SecretBytes command_line(std::string_view start, ByteView rest) {
  SecretBytes words(start.begin(), start.end());
  words.push_back(' ');
  append(words, rest);
  return words;
}

void send_key(PluginProcess& plugin, const keys::AnyKey& key) {
  plugin.send(command_line(key.is_public() ? "add-recipient" : "add-identity", key.bytes()));
}

class InstalledPlugins : public format::Plugins {
 public:
  void require(const keys::AnyKey& key) override { find_plugin(keys::plugin_name(key)); }

  Bytes wrap(const keys::AnyKey& key, const format::PluginSecret& secret) override {
    PluginProcess plugin(keys::plugin_name(key), "recipient-v1");
    send_key(plugin, key);
    plugin.send("wrap-file-key", secret);
    plugin.send("done");

    SecretBytes stanzas;
    PluginDialogue dialogue(plugin);
    while (const auto answer = dialogue.next("recipient-stanza", Failure::kUsage)) {
      if (answer->word(1) != "0" || answer->word(2).empty()) {
        throw plugin.error(Failure::kSystem, "it sent a malformed stanza");
      }
      keys::append_stanza(stanzas, answer->words_from(2), answer->body);
      if (stanzas.size() > kMostStanzaBytes)
        throw plugin.error(Failure::kSystem, "its stanzas do not fit in a slot");
    }
    if (stanzas.empty()) throw plugin.error(Failure::kSystem, "it finished without wrapping the key");
    return {stanzas.begin(), stanzas.end()};
  }

  // Each slot wraps a secret of its own, so to the plugin each is a file.
  Found unwrap(const keys::AnyKey& identity, const std::vector<ByteView>& slots) override {
    size_t offered = 0;
    SecretBytes commands;
    for (const ByteView slot : slots) {
      const auto stanzas = keys::parse_stanzas(slot);
      if (!stanzas) continue;
      const std::string command = "recipient-stanza " + std::to_string(offered++);
      for (const keys::Stanza& stanza : *stanzas) {
        keys::append_stanza(commands, command_line(command, stanza.words), stanza.body);
      }
    }
    if (offered == 0) return {};

    PluginProcess plugin(keys::plugin_name(identity), "identity-v1");
    send_key(plugin, identity);
    plugin.send_stanzas(commands);
    plugin.send("done");

    // One secret is enough, and going on could cost the user another touch.
    PluginDialogue dialogue(plugin);
    const auto answer = dialogue.next("file-key", Failure::kWrongKey);
    if (!answer && dialogue.has_sent_secret())
      throw plugin.error(Failure::kWrongKey,
                         "it found no key: the PIN is wrong, or the file is for another token");
    if (!answer) return {};
    const auto file = parse_integer<size_t>(answer->word(1));
    if (!file || *file >= offered || answer->body.size() != sizeof(format::PluginSecret)) {
      throw plugin.error(Failure::kSystem, "it sent a malformed key");
    }
    return format::PluginSecret(ByteView(answer->body).first<sizeof(format::PluginSecret)>());
  }
};

}  // namespace

std::shared_ptr<format::Plugins> installed_plugins() { return std::make_shared<InstalledPlugins>(); }

}  // namespace gcmcrypt::cmd
