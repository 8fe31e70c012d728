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

Examples:
  gcmcrypt pubkey my.key > my.pub
)";

}  // namespace

Exit pubkey(CommandLine& command) {
  command.describe("[FILE]", kPubkeyDetails);
  KeyOptions key_options;
  add_unlocking_options(command, key_options);
  const Words operands = command.parse(1);
  const std::string path = operands.empty() ? "-" : operands.front();
  const std::string name = path == "-" ? "standard input" : printable(path);

  std::string lines;
  KeyLoader loader(command, key_options);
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
  print(lines);
  return Exit::kOk;
}

}  // namespace gcmcrypt::cmd
