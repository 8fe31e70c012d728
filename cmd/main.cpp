#include "app/signals.h"
#include "base/descriptor.h"
#include "cipher/active_kernel.h"
#include "cmd/commands/subcommands.h"
#include "cmd/console.h"

namespace gcmcrypt::cmd {
namespace {

constexpr CommandLine::Choice kSubcommands[] = {
    {"keygen", "Make a key", keygen},
    {"pubkey", "Print the public keys of a secret key file", pubkey, "-y"},
    {"encrypt", "Encrypt files, a pipe or a command's output", encrypt, "-e --encrypt"},
    {"decrypt", "Decrypt files or a pipe, whole or in part", decrypt, "-d --decrypt"},
    {"verify", "Check that files are whole and authentic, and write nothing", verify},
    {"inspect", "Show what a file is and who can read it", inspect},
    {"rekey", "Encrypt files again, in place, for a new set of keys", rekey},
    {"edit", "Change a file's data in an editor, for the same readers", edit},
    {"cbc", "Encrypt and decrypt in the format of `openssl enc -aes-*-cbc`", cbc},
    {"connect", "Carry standard input and output through a tunnel to gcmcryptd", connect},
    {"bench", "Measure this CPU's kernels", bench},
};

constexpr const char* kDetails = R"(
Examples:
  gcmcrypt keygen -o my.key
  gcmcrypt encrypt -k my.key notes.txt            writes notes.txt.gcm
  gcmcrypt decrypt -k my.key notes.txt.gcm        writes notes.txt
  gcmcrypt encrypt -p -o photos.tar.gcm --exec -- tar c photos/.

Exit codes: 0 done, 1 the system failed, 2 usage, 3 wrong key, 4 damaged input, 5 wrong sender.
`gcmcrypt COMMAND --help` shows a command's options.
)";

Exit run(Words arguments) try {
  if (arguments == Words{"--version"}) {
    print("gcmcrypt " GCMCRYPT_VERSION "\nkernel: " + std::string(cipher::active_kernel().name) + "\n");
    return Exit::kOk;
  }
  CommandLine command("gcmcrypt", "Encrypt files, pipes and sockets with AES-256-GCM", std::move(arguments));
  command.describe("COMMAND [OPTION...] | --version | --help", kDetails);
  return command.dispatch(kSubcommands);
} catch (const HelpRequest& help) {
  print(help.text);
  return Exit::kOk;
}

}  // namespace
}  // namespace gcmcrypt::cmd

int main(int argc, char** argv) {
  using namespace gcmcrypt;
  try {
    forbid_core_dumps();
    reserve_standard_descriptors();
    install_signal_cleanup();
    return static_cast<int>(cmd::run({argv + std::min(argc, 1), argv + argc}));
  } catch (const std::exception&) {
    const Error error = current_error();
    cmd::report(error);
    return static_cast<int>(exit_code(error));
  }
}
