#include "base/text.h"
#include "cmd/commands/subcommands.h"
#include "cmd/console.h"
#include "cmd/keys/key_loader.h"
#include "keys/key_text.h"
#include "keys/kinds/plugin.h"

namespace gcmcrypt::cmd {
namespace {

constexpr const char* kPubkeyDetails = R"(
With no FILE it reads standard input. The passphrase options are for a locked key file.
With -R it checks lists of public keys, and prints their keys and names as plain lines, which are safe to join.

Examples:
  gcmcrypt pubkey my.key > my.pub
  gcmcrypt pubkey -R ann.pub -R bob.pub > team.pub
)";

std::string listed_keys(KeyLoader& loader) {
  std::string lines;
  for (const auto& [key, name] : loader.public_keys(loader.options().list))
    lines += keys::public_text(key) + (name.empty() ? "" : " " + printable(name)) + "\n";
  return lines;
}

std::string public_halves(KeyLoader& loader, const std::string& path) {
  const std::string name = path == "-" ? "standard input" : printable(path);
  std::string lines;
  for (const keys::AnyKey& key : loader.secret_keys(path)) {
    if (key.is(keys::kPluginKey)) {
      throw Error(
          Failure::kUsage, name + ": only its plugin knows the recipient of a plugin's identity",
          "ask age-plugin-" + keys::plugin_name(key) + " for it; to encrypt, -k takes the identity itself");
    }
    if (!key.is(keys::kSharedKey)) lines += keys::public_text(key) + "\n";
  }
  if (lines.empty()) {
    throw Error(Failure::kUsage, name + ": a shared key has no public half",
                "`gcmcrypt keygen` without --shared makes a key that has one");
  }
  return lines;
}

}  // namespace

Exit pubkey(CommandLine& command) {
  command.describe("[FILE]", kPubkeyDetails);
  KeyOptions options;
  Words& lists = options.list.recipient_files;
  command.repeatable("-R,--recipients-file", "FILE", lists,
                     "a file of public keys, in place of FILE; repeatable");
  add_unlocking_options(command, options);
  const Words operands = command.parse(1);
  if (!lists.empty() && !operands.empty()) throw command.usage_error("give either FILE or -R");

  KeyLoader loader(command, options);
  print(lists.empty() ? public_halves(loader, operands.empty() ? "-" : operands.front())
                      : listed_keys(loader));
  return Exit::kOk;
}

}  // namespace gcmcrypt::cmd
