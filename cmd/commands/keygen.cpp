#include <unistd.h>

#include "base/text.h"
#include "cmd/batch/destination.h"
#include "cmd/commands/subcommands.h"
#include "cmd/console.h"
#include "cmd/keys/passphrase_source.h"
#include "format/gcm/whole_file.h"
#include "keys/key_text.h"

namespace gcmcrypt::cmd {
namespace {

constexpr const char* kKeygenDetails = R"(
It makes an X25519 key, or with --pq an X-Wing one. Anyone can encrypt to its public half, which is
printed on standard error. With a passphrase option, the key file is itself encrypted.

Examples:
  gcmcrypt keygen -o my.key
  gcmcrypt keygen --pq -o archive.key
  gcmcrypt keygen -p -o locked.key
  gcmcrypt keygen --shared -o team.key
  gcmcrypt keygen --shared --import spiped.key -o team.key
)";

keys::SharedKey import_key(const keys::KeyFile& file) {
  if (const auto key = keys::parse_foreign_key(file.content)) return *key;
  throw Error(Failure::kUsage,
              file.name + ": not 64 hex digits, 44 base64 characters, or 32 bytes that are not text",
              "a password is no key: use it with a passphrase option");
}

void warn_if_stdout_is_exposed() {
  struct stat status {};
  if (fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode) && (status.st_mode & S_IROTH) != 0) {
    warn("any user can read the file that this secret went to; `chmod 600` it, or use -o");
  }
}

// `keygen -o k > k.pub` leaves k.pub empty. The public key does not go to standard output, where scripts may
// be collecting other text.
void warn_if_stdout_awaits_public_key(const std::string& key_path) {
  struct stat out {};
  if (fstat(STDOUT_FILENO, &out) != 0 || !S_ISREG(out.st_mode) || out.st_size != 0) return;
  warn("nothing went to the file on standard output; `gcmcrypt pubkey " + printable(key_path) +
       "` prints the public key there");
}

}  // namespace

Exit keygen(CommandLine& command) {
  bool post_quantum = false;
  bool shared = false;
  std::optional<std::string> imported;
  OutputOptions options;
  options.sync = true;
  options.exists_hint = "keygen never replaces a file: choose another name";
  KeySources sources;
  command.describe("[--pq | --shared [--import FILE]] [-o FILE]", kKeygenDetails);
  command.flag("--pq", post_quantum, "make a post-quantum key");
  command.flag("--shared", shared, "make a shared key, which both encrypts and decrypts");
  command.option("--import", "FILE", imported, "convert a 32-byte key in hex, base64 or raw bytes");
  command.option("-o,--output", "FILE", options.path, "write to FILE, which must not exist");
  PassphraseOptions passphrase_options;
  add_passphrase_options(command, passphrase_options);
  CostOptions cost_options;
  add_cost_options(command, cost_options);
  command.parse(0);
  if (post_quantum && shared) throw command.usage_error("give either --pq or --shared");
  if (imported && !shared) throw command.usage_error("--import needs --shared");
  if (options.path == "") throw command.usage_error("the output's name is empty");
  const keys::Argon2Cost cost = parse_cost(cost_options);
  PassphraseSource passphrase(command, passphrase_options, sources);

  const keys::KeyKind& kind = shared ? keys::kSharedKey : post_quantum ? keys::kXWingKey : keys::kX25519Key;
  const keys::AnyKey key = imported ? import_key(sources.read(*imported)) : keys::AnyKey::generate(kind);
  const std::string public_key = shared ? "" : keys::public_text(key);
  SecretBytes text;
  if (!shared) append(text, as_bytes("# public key: " + public_key + "\n"));
  append(text, keys::to_text(key));
  text.push_back('\n');

  const Job job{.output = options.path.value_or("-")};
  const Destination destination =
      examine_destination(job, options, [&](const std::string& path, const struct stat& status) {
        if (sources.contains(status))
          throw Error(Failure::kUsage, printable(path) + ": the output is also the input");
      });
  const std::unique_ptr<Output> output = open_output(job, destination, {Content::kPlaintext}, options);
  if (passphrase_options.given()) {
    format::Audience audience;
    audience.set_passphrase(passphrase.get(Ask::kTwice), cost);
    io::MemorySource source(text, "the key");
    format::encrypt(source, output->sink(), audience, 1, {.armor = true});
  } else {
    output->sink().write(text);
    if (job.output == "-") warn_if_stdout_is_exposed();
  }
  output->commit();
  if (shared) return Exit::kOk;
  write_message("Public key: " + public_key);
  if (job.output != "-") warn_if_stdout_awaits_public_key(job.output);
  return Exit::kOk;
}

}  // namespace gcmcrypt::cmd
