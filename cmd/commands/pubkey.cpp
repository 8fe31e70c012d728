#include "base/text.h"
#include "cmd/commands/subcommands.h"
#include "cmd/console.h"
#include "cmd/keys/key_loader.h"
#include "keys/key_text.h"

namespace gcmcrypt::cmd {
namespace {

constexpr const char* kDetails = R"(
With no FILE it reads standard input. The passphrase options are for a locked key file.

Examples:
  gcmcrypt pubkey my.key >> team.pub
)";

}  // namespace

Exit pubkey(CommandLine& command) {
  command.describe("[FILE]", kDetails);
  KeyOptions key_options;
  add_unlocking_options(command, key_options);
  const Words operands = command.parse(1);
  const std::string path = operands.empty() ? "-" : operands.front();

  std::string lines;
  for (const keys::SecretKey& key : KeyLoader(command, key_options).read_keys(path).secret)
    lines += keys::to_text(key.public_key()) + "\n";
  if (lines.empty()) {
    throw Error(Failure::kUsage,
                (path == "-" ? "standard input" : printable(path)) + ": a shared key has no public half",
                "`gcmcrypt keygen` without --shared makes a key that has one");
  }
  print(lines);
  return Exit::kOk;
}

}  // namespace gcmcrypt::cmd
