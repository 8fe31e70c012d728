// The options that name keys and passphrases, as they were typed. Nothing here reads a file or prompts.
#pragma once

#include "app/command_line.h"
#include "keys/passphrase.h"

namespace gcmcrypt::cmd {

// -p, --passphrase-file, --passphrase-env and --passphrase-fd, of which a user gives one.
struct PassphraseOptions {
  bool given() const { return prompt || !prompts(); }
  // Whether it will come from the terminal, as it also does if no form is given.
  bool prompts() const { return !file && !variable && !descriptor; }
  bool is_new() const { return name != "--passphrase"; }

  std::string name = "--passphrase";
  bool prompt = false;
  std::optional<std::string> file{};
  std::optional<std::string> variable{};
  std::optional<std::string> descriptor{};
};

// -k, -i, --key-env, -r and -R, or their --new- forms.
struct KeyList {
  bool has_secrets() const { return !key_files.empty() || !identity_files.empty() || !key_variables.empty(); }
  bool has_public_keys() const { return !recipients.empty() || !recipient_files.empty(); }
  bool empty() const { return !has_secrets() && !has_public_keys(); }

  std::string prefix = "--";
  Words key_files{};
  Words identity_files{};
  Words key_variables{};
  Words recipients{};
  Words recipient_files{};
};

// Whose files a reader accepts.
struct TrustOptions {
  bool names_senders() const { return !senders.empty() || !sender_files.empty(); }

  Words senders;       // --from
  Words sender_files;  // --from-file
  std::optional<std::string> max_age;
  bool all_readers = false;     // --trust-readers
  bool unsigned_files = false;  // --trust-unsigned
};

// KEYS, and the options about senders.
struct KeyOptions {
  bool given() const { return !list.empty() || passphrase.given(); }

  KeyList list;
  PassphraseOptions passphrase;
  bool allow_costly_kdf = false;
  TrustOptions trust;
  std::optional<std::string> sender;
};

// NEW-KEYS.
struct NewKeyOptions {
  bool given() const { return !list.empty() || passphrase.given(); }

  KeyList list{"--new-"};
  PassphraseOptions passphrase{"--new-passphrase"};
};

// --kdf-memory and --kdf-passes.
struct CostOptions {
  std::optional<std::string> memory;
  std::optional<std::string> passes;
};

// How a header is written, whoever it is for.
struct WritingOptions {
  CostOptions cost;
  bool hide_recipients = false;
};

void add_passphrase_options(CommandLine& command, PassphraseOptions& options);
// The passphrase options and --allow-costly-kdf, which is all that a locked key file needs.
void add_unlocking_options(CommandLine& command, KeyOptions& options);
// Those, -k, -i and --key-env.
void add_secret_key_options(CommandLine& command, KeyOptions& options);
// -r and -R. `purpose` ends their help, as in "to encrypt to".
void add_public_key_options(CommandLine& command, KeyList& list, const std::string& purpose);
void add_new_key_options(CommandLine& command, NewKeyOptions& options);
void add_cost_options(CommandLine& command, CostOptions& options);
void add_writing_options(CommandLine& command, WritingOptions& options);
// --from, --from-file, --max-age and --trust-readers.
void add_trust_options(CommandLine& command, TrustOptions& options);
// All that a command needs to read: the secret keys, those above, and -r and -R for the trusted readers.
void add_reading_options(CommandLine& command, KeyOptions& options);
void add_sender_option(CommandLine& command, KeyOptions& options);
// --sender and --trust-unsigned, for those who write a file again.
void add_vouching_options(CommandLine& command, KeyOptions& options);

// Warns if readers will need --allow-costly-kdf.
keys::Argon2Cost parse_cost(const CostOptions& options);

}  // namespace gcmcrypt::cmd
