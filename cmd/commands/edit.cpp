#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "cmd/batch/staged_output.h"
#include "cmd/commands/subcommands.h"
#include "cmd/console.h"
#include "cmd/edit/session.h"
#include "cmd/keys/audience.h"
#include "cmd/keys/keyring.h"
#include "cmd/readers/rewrite.h"
#include "format/gcm/whole_file.h"

namespace gcmcrypt::cmd {
namespace {

constexpr const char* kEditDetails = R"(
It opens the data in $VISUAL or $EDITOR, from a folder in memory, and encrypts it again for the
same readers. With -R, it refuses a file that lists any other. A new FILE is made for KEYS.
An edit that cannot be stored goes to FILE.edit-N.gcm.

Examples:
  gcmcrypt edit -k my.key -R team.pub secrets.env.gcm
)";

struct EditOptions {
  KeyOptions keys;
  WritingOptions writing;
  Words dropped;
  bool armor = false;
  bool quiet = false;
};

// Checked before the user spends time on an edit.
void require_writable_directory(const std::string& path) {
  const std::string directory = directory_of(path);
  if (faccessat(AT_FDCWD, directory.c_str(), W_OK | X_OK, AT_EACCESS) != 0) {
    throw file_error(directory, "cannot write there");
  }
}

void name_readers(const std::string& path, const format::Audience& audience, const Names& names) {
  std::string text = printable(path) + " will be encrypted for:";
  for (const keys::AnyKey& key : audience.keys()) {
    text += "\n  " + (key.is(keys::kSharedKey) ? "a shared key" : names.in_brief(key));
  }
  inform(audience.has_passphrase() ? text + "\n  the passphrase" : text);
}

// -R only limits the readers, but people expect it to add a newcomer too.
void warn_of_missing_readers(const std::string& path, const format::Audience& audience, KeyLoader& loader,
                             const Names& names) {
  const Words& lists = loader.options().list.recipient_files;
  for (const auto& entry : loader.public_keys(KeyList{.recipient_files = lists})) {
    if (audience.contains(entry.key)) continue;
    warn(printable(path) +
         ": -R lists someone who cannot read it, and whom only `gcmcrypt rekey --add` adds: " +
         names.in_brief(entry.key));
  }
}

void edit_new_file(const std::string& path, KeyLoader& loader, const EditOptions& options) {
  if (options.keys.trust.names_senders()) {
    throw Error(Failure::kSender, printable(path) + ": there is no such file, so it came from no sender",
                "leave out --from to make a new one");
  }
  require_writable_directory(path);
  const format::Audience audience = load_audience(loader, options.writing);
  name_readers(path, audience, Names(loader.public_keys(options.keys.list)));
  const auto store = [&](io::FileSource& text) {
    FileOutput output = FileOutput::create(path, encrypted_content(options.armor));
    format::encrypt(text, output.sink(), audience, 1, {.armor = options.armor});
    output.commit();
  };
  edit_data({path, audience, options.armor, [](io::Sink&) {}, store},
            "nothing was saved, so it was not made");
}

File open_to_edit(const std::string& path, const KeySources& sources) {
  File file = File::open(path, O_RDONLY | O_NONBLOCK);
  if (!S_ISREG(file.status().st_mode))
    throw Error(Failure::kUsage, file.name() + ": it is not a regular file");
  if (sources.contains(file.status())) {
    throw Error(Failure::kUsage, file.name() + ": this run's keys come from it, so it is never replaced");
  }
  return file;
}

void edit_file(const std::string& path, KeyLoader& loader, const EditOptions& options, Dropped dropped) {
  require_rewritable(path);
  const format::Keyring keyring = load_keyring(loader);
  format::Audience vouching = load_audience(loader, KeyList{});
  vouching.hide_recipients = options.writing.hide_recipients;
  Rewrite rewrite(loader, keyring, std::move(vouching), std::move(dropped));

  io::FileSource input(open_to_edit(path, loader.sources()));
  format::Reader reader(input);
  const format::UnlockedFile file = unlock(reader, keyring, options.keys);
  const format::Audience audience = rewrite.for_present_readers(file);
  name_readers(path, audience, rewrite.names());
  warn_of_missing_readers(path, audience, loader, rewrite.names());

  const bool armor = reader.is_armored();
  const auto load = [&](io::Sink& out) {
    format::decrypt(file, out, 1);
    reader.refuse_text_outside_armor();
  };
  const auto store = [&](io::FileSource& text) {
    InPlaceOutput output(path,
                         {.content = encrypted_content(armor), .input = &input, .differs_from_input = true});
    format::encrypt(text, output.sink(), audience, 1, {armor, output.min_header_size(&text)});
    output.commit();
    if (input.status().st_nlink > 1) warn(input.name() + ": its other hard links still hold the old data");
  };
  const auto check_audience = [&](Rescue& rescue) {
    // The ctime counts too, since rekey keeps the mtime.
    if (const auto now = try_status_of(path, Links::kFollow); !now || !io::is_untouched(*now, input.status()))
      rescue.change_audience(own_audience(path, file, keyring, loader.plugins()));
  };
  const bool gains_sender = audience.has_sender() && file.header().find(format::SlotType::kSender) == nullptr;
  edit_data({path, audience, armor, load, store, check_audience, gains_sender},
            gains_sender ? "the text is unchanged, and you now vouch for it" : "unchanged");
}

}  // namespace

Exit edit(CommandLine& command) {
  command.describe("[KEYS] [OPTION...] FILE", kEditDetails);
  EditOptions options;
  add_secret_key_options(command, options.keys);
  add_public_key_options(command, options.keys.list, "that may read it");
  add_trust_options(command, options.keys.trust);
  add_vouching_options(command, options.keys);
  command.repeatable("--drop", "WHAT", options.dropped, "`sender`, or `unknown` slots, may be lost");
  command.group("For a new FILE");
  add_writing_options(command, options.writing);
  command.flag("-a,--armor", options.armor, "write text, for mail or a ticket");
  command.group("Other");
  command.flag("-q,--quiet", options.quiet, "print nothing on standard error but errors");
  const Words operands = command.parse(1);

  if (operands.empty() || operands[0].empty() || operands[0] == "-")
    throw command.usage_error("edit needs a named file");
  Dropped dropped = parse_dropped(options.dropped);
  if (!dropped.keys.empty()) {
    throw Error(Failure::kUsage, "edit keeps every reader", "`gcmcrypt rekey --drop` removes one");
  }
  if (options.quiet) be_quiet();
  const std::string& path = operands[0];
  KeyLoader loader(command, options.keys);
  if (status_of(path, Links::kKeep)) {
    edit_file(path, loader, options, std::move(dropped));
  } else {
    edit_new_file(path, loader, options);
  }
  return Exit::kOk;
}

}  // namespace gcmcrypt::cmd
