#include "base/text.h"
#include "cmd/batch/batch.h"
#include "cmd/batch/flags.h"
#include "cmd/commands/subcommands.h"
#include "cmd/console.h"
#include "cmd/keys/key_loader.h"
#include "cmd/numbers.h"
#include "keys/key_text.h"

namespace gcmcrypt::cmd {
namespace {

using format::SlotType;

constexpr const char* kDetails = R"(
It needs no key; with one, it also lists the recipients. The data size comes from the file's
length: only `gcmcrypt verify` shows that the data is whole.

Examples:
  gcmcrypt inspect db.gcm
  gcmcrypt inspect -k my.key --json --recursive /backup
)";

struct Facts {
  const std::string& path;
  const format::Reader& reader;
  uint64_t data_size = 0;
  bool unlocked = false;
  std::optional<std::vector<keys::PublicKey>> recipients;  // nothing if they are hidden
};

std::string type_name(SlotType type) {
  switch (type) {
    case SlotType::kShared:
      return "shared";
    case SlotType::kPassphrase:
      return "passphrase";
    case SlotType::kX25519:
      return "x25519";
    case SlotType::kRecipients:
      return "recipients";
  }
  return "unknown";
}

std::string slot_as_json(const format::Slot& slot) {
  const std::string name = type_name(slot.type);
  std::string json = R"({"type":)" + json_string(name);
  if (name == "unknown") json += R"(,"id":)" + std::to_string(static_cast<int>(slot.type));
  if (slot.type == SlotType::kPassphrase) {
    const auto [passes, memory_kib] = format::argon2_parameters_of(slot).cost;
    json += R"(,"passes":)" + std::to_string(passes) + R"(,"memory_kib":)" + std::to_string(memory_kib);
  }
  return json + "}";
}

std::string as_json(const Facts& facts) {
  std::string json = R"({"file":)" + json_string(facts.path);
  json += R"(,"version":)" + std::to_string(format::kVersion);
  json += facts.reader.is_armored() ? R"(,"armored":true)" : R"(,"armored":false)";
  json += R"(,"data_size":)" + std::to_string(facts.data_size);
  json += R"(,"slots":)" + json_array(facts.reader.header().slots(), slot_as_json);
  if (facts.unlocked) {
    const auto quoted = [](const keys::PublicKey& key) { return json_string(keys::to_text(key)); };
    json += R"(,"recipients":)" + (facts.recipients ? json_array(*facts.recipients, quoted) : "null");
  }
  return json + "}\n";
}

std::string slot_as_text(const format::Slot& slot) {
  std::string name = type_name(slot.type);
  if (name == "unknown") return name + " (type " + std::to_string(static_cast<int>(slot.type)) + ")";
  if (slot.type != SlotType::kPassphrase) return name;
  const auto [passes, memory_kib] = format::argon2_parameters_of(slot).cost;
  return name + " (Argon2id, memory: " + format_size(1024.0 * memory_kib) +
         ", passes: " + std::to_string(passes) + ")";
}

std::string as_lines(const Facts& facts) {
  std::string text = printable(facts.path) + ":\n";
  text += "  format:     version " + std::to_string(format::kVersion) +
          (facts.reader.is_armored() ? ", armored\n" : "\n");
  text += "  data size:  " + counted(facts.data_size, "byte") + "\n";
  for (const format::Slot& slot : facts.reader.header().slots())
    text += "  slot:       " + slot_as_text(slot) + "\n";
  if (!facts.recipients) return facts.unlocked ? text + "  recipients: hidden\n" : text;
  for (const keys::PublicKey& key : *facts.recipients) text += "  recipient:  " + keys::to_text(key) + "\n";
  return text;
}

}  // namespace

Exit inspect(CommandLine& command) {
  command.describe("[KEYS] [OPTION...] [FILE...]", kDetails);
  KeyOptions key_options;
  add_secret_key_options(command, key_options);
  add_public_key_options(command, key_options.list, "to pass over");
  BatchOptions options;
  add_batch_options(command, options, BatchUse::kInspect);
  bool json = false;
  command.flag("--json", json, "print one JSON object a line");
  JobPlan plan = plan_jobs(command, command.parse(), {Naming::Rule::kNoOutput}, options);
  KeyLoader keys(command, key_options);
  const auto keyring = key_options.given() ? std::optional(load_keyring(keys)) : std::nullopt;
  if (!options.threads) options.threads = "1";  // keeps the files in order

  Batch batch(std::move(plan), options, {}, keys.sources());
  return batch.run({"inspect", "inspected"}, [&](const Job& job) {
    io::FileSource input(batch.open_input(job), batch.meter());
    format::Reader reader(input);
    Facts facts{job.input, reader, 0, keyring.has_value(), std::nullopt};
    if (keyring) facts.recipients = unlock(reader, *keyring, key_options).recipients();
    facts.data_size = reader.measure_data();
    print(json ? as_json(facts) : as_lines(facts));
    return JobResult::kDone;
  });
}

}  // namespace gcmcrypt::cmd
