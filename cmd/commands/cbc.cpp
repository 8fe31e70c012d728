#include "cmd/batch/cbc_lanes.h"
#include "cmd/batch/flags.h"
#include "cmd/commands/cbc_options.h"
#include "cmd/commands/subcommands.h"
#include "cmd/console.h"
#include "format/openssl/decrypt.h"

namespace gcmcrypt::cmd {
namespace {

constexpr const char* kWarning = R"(
This format cannot detect tampering: a changed file can decrypt to changed data without an error.
About one wrong passphrase in 256 also decrypts to garbage without an error, which
`gcmcrypt cbc decrypt --expect-prefix` guards against. Where you can, use `gcmcrypt encrypt`.
)";

constexpr const char* kCbcDetails = R"(
The defaults match `openssl enc -aes-256-cbc -pbkdf2`. To migrate a file with no plaintext on disk:
  gcmcrypt encrypt -k my.key -o old.gcm --exec -- gcmcrypt cbc decrypt -p -o - old.enc
)";

constexpr const char* kCbcEncryptDetails = R"(
FILE becomes FILE.enc. With no FILE, or -, it encrypts standard input to standard output.
Many files are encrypted together, which is much faster than one at a time.
The defaults match `openssl enc -aes-256-cbc -pbkdf2`.

Examples:
  gcmcrypt cbc encrypt -p report.pdf
  gcmcrypt cbc encrypt --passphrase-file pass.txt --recursive exports --output-dir outbox
)";

constexpr const char* kCbcDecryptDetails = R"(
FILE.enc becomes FILE. With no FILE, or -, it decrypts standard input to standard output.
Base64 is detected. With no key option, it asks for the passphrase. A file does not say how it was
made: the defaults match `openssl enc -aes-256-cbc -pbkdf2`.

Examples:
  gcmcrypt cbc decrypt --expect-prefix 25504446 report.pdf.enc
  gcmcrypt cbc decrypt --kdf legacy --md md5 2015.tar.enc       from OpenSSL before 1.1.0
  gcmcrypt encrypt -k my.key -o old.gcm --exec -- gcmcrypt cbc decrypt -o - old.enc
)";

constexpr const char* kSuffix = ".enc";
// Their buffers stay under 64 MiB in all.
constexpr unsigned kMostCbcThreads = 32;
constexpr unsigned kMostCbcLanes = 512;

Exit cbc_encrypt(CommandLine& command) {
  command.describe("KEY [OPTION...] [FILE...]", std::string(kWarning) + kCbcEncryptDetails);
  CbcKeyOptions keys(command, CbcKeyOptions::Use::kEncrypt);
  OutputOptions output;
  add_output_options(command, output, OutputUse::kCbcEncrypt);
  bool base64 = false;
  command.flag("-a,--armor", base64, "write base64, as openssl's -a");
  bool one_line = false;
  command.flag("--one-line", one_line, "write base64 with no line ends, as openssl's -a -A");
  BatchOptions options;
  add_batch_options(command, options);
  JobPlan plan = plan_jobs(command, command.parse(), {Naming::Rule::kAddSuffix, kSuffix}, options, output);

  if (keys.is_raw() && plan.is_many()) {
    throw Error(Failure::kUsage, "one raw key and IV must not encrypt more than one file",
                "run it once for each file with a new random --iv, or use a passphrase");
  }
  if (keys.has_fixed_salt() && plan.is_many()) {
    throw Error(Failure::kUsage,
                "one --salt must not encrypt more than one file, since it fixes the key and IV",
                "leave it out, or run it once for each file with a new random --salt");
  }
  const format::OpensslKeying keying = keys.keying();
  using Text = format::OpensslText;
  const Text text = one_line ? Text::kBase64OnOneLine : base64 ? Text::kBase64 : Text::kBinary;

  Batch batch(std::move(plan), options, output, keys.sources());
  batch.budget().limit_threads(kMostCbcThreads);
  const unsigned most_open = std::min(batch.budget().most_open_jobs(), kMostCbcLanes);
  const size_t lanes = std::min<size_t>(cipher::cbc_lanes(), most_open / batch.worker_count());
  return batch.run_workers({"encrypt", "encrypted"}, [&] { encrypt_in_lanes(batch, keying, text, lanes); });
}

Exit cbc_decrypt(CommandLine& command) {
  command.describe("[KEY] [OPTION...] [FILE...]", std::string(kWarning) + kCbcDecryptDetails);
  CbcKeyOptions keys(command, CbcKeyOptions::Use::kDecrypt);
  command.group("Input");
  bool base64 = false;
  command.flag("-a,--armor", base64, "read base64, without detecting it");
  command.flag("--one-line", base64, "the same; lines may have any length");
  std::optional<std::string> prefix_text;
  command.option("--expect-prefix", "HEX", prefix_text,
                 "write nothing unless the plaintext starts with these bytes");
  OutputOptions output;
  add_output_options(command, output, OutputUse::kCbcDecrypt);
  BatchOptions options;
  add_batch_options(command, options);
  const Words operands = command.parse();

  if (output.remove) {
    throw Error(Failure::kUsage,
                "--remove does not go with `cbc decrypt`, which cannot tell that its output is right",
                "check the output, then delete the input");
  }
  const SecretBytes prefix = prefix_text ? parse_hex(*prefix_text, "--expect-prefix") : SecretBytes();
  if (prefix.size() > format::kMaxExpectedPrefix)
    throw command.usage_error("--expect-prefix takes at most 1024 bytes");
  JobPlan plan = plan_jobs(command, operands, {Naming::Rule::kStripSuffix, kSuffix}, options, output);
  const format::OpensslKeying keying = keys.keying();

  Batch batch(std::move(plan), options, output, keys.sources());
  batch.budget().limit_threads(kMostCbcThreads);
  const Exit exit = batch.run({"decrypt", "decrypted"}, [&](const Job& job) {
    io::FileSource input(batch.open_input(job), batch.meter());
    const auto write = [&](Output& plaintext) {
      format::decrypt_openssl(input, plaintext.sink(), keying,
                              {prefix, base64, batch.threads_for(input).count});
    };
    return batch.write(job, {Content::kPlaintext, &input}, {.write = write});
  });
  // Among a thousand files, a wrong passphrase gets four or so past the padding check.
  if (exit >= Exit::kWrongKey && batch.done() != 0 && prefix.empty()) {
    warn("if the passphrase or an option is wrong, the files that did decrypt are garbage: check them");
  }
  return exit;
}

constexpr CommandLine::Choice kVerbs[] = {
    {"encrypt", "Encrypt files or a pipe for `openssl enc -d`", cbc_encrypt},
    {"decrypt", "Decrypt what `openssl enc` wrote", cbc_decrypt},
};

}  // namespace

Exit cbc(CommandLine& command) {
  command.describe("encrypt|decrypt [OPTION...] [FILE...]", std::string(kWarning) + kCbcDetails);
  return command.dispatch(kVerbs);
}

}  // namespace gcmcrypt::cmd
