#include "cmd/edit/session.h"

#include "base/path.h"
#include "base/text.h"
#include "cmd/console.h"
#include "cmd/edit/editor.h"
#include "cmd/edit/private_folder.h"
#include "keys/derive.h"

namespace gcmcrypt::cmd {
namespace {

// Editors choose their syntax by the name.
std::string plaintext_name(const std::string& path) {
  std::string name = name_of(path);
  if (name.ends_with(".gcm")) name.resize(name.size() - 4);
  return name.find_first_not_of('.') == std::string::npos ? "data" : name;
}

Secret<32> digest_of(const File& file) {
  Secret<32> digest;
  SecretBytes part(64 * kKiB);
  uint64_t offset = 0;
  while (const size_t size = file.read_at(offset, part)) {
    digest = keys::sha256({digest, ByteView(part).first(size)});
    offset += size;
  }
  return digest;
}

Secret<32> fill(const PrivateFolder& folder, const EditPlan& plan) {
  const File file = folder.create_file();
  io::StreamSink sink(file);
  plan.load(sink);
  return digest_of(file);
}

struct Edited {
  std::optional<File> file;  // if it is to be stored
  bool has_changed;
  std::optional<std::string> failure;
  std::vector<File> recovery_files;  // after a failure
  std::string memory_directory;
};

// Copies of a version that we have anyway, such as backups, are left out.
std::vector<File> open_recovery_files(const PrivateFolder& folder, const std::vector<Secret<32>>& known) {
  std::vector<File> files;
  for (const std::string& path : folder.other_files()) {
    try {
      File file = File::open(path, O_RDONLY | O_NONBLOCK);
      if (file.status().st_size != 0 && std::ranges::count(known, digest_of(file)) == 0)
        files.push_back(std::move(file));
    } catch (const Error& error) {
      warn(error.what());
    }
  }
  return files;
}

// The folder is gone when this returns, and with it whatever else the editor left there.
Edited let_user_edit(Editor& editor, const EditPlan& plan) {
  const PrivateFolder folder(plaintext_name(plan.path));
  std::vector<Secret<32>> versions{fill(folder, plan)};
  Edited edited{std::nullopt, false, editor.run(folder), {}, folder.parent()};
  try {
    File file = folder.reopen_file();
    versions.push_back(digest_of(file));
    edited.has_changed = versions.back() != versions.front();
    if (edited.has_changed || (plan.always_stores && !edited.failure)) edited.file = std::move(file);
  } catch (const Error& error) {
    if (!edited.failure) edited.failure = std::string("the editor left no file: ") + error.what();
  }
  if (edited.failure) {
    editor.recover_unsaved_text(folder);
    edited.recovery_files = open_recovery_files(folder, versions);
  }
  return edited;
}

// Returns `message`, with where everything went. After a hang-up nobody sees it, so the files' names say what
// they are.
Error rescue_all(Rescue& rescue, const EditPlan& plan, std::optional<io::FileSource>& text, Edited& edited,
                 std::string message) {
  if (!text && edited.recovery_files.empty()) return {Failure::kSystem, message};
  plan.check_audience(rescue);
  const std::string& memory = edited.memory_directory;
  if (text) message += "; your edit is in " + rescue.save(*text, "", memory);
  for (File& file : edited.recovery_files) {
    io::FileSource content(std::move(file));
    message += content.name().ends_with(".save")
                   ? "; the text that you had not saved is in " + rescue.save(content, ".unsaved", memory)
                   : "; the editor's recovery file is in " + rescue.save(content, ".recovery", memory);
  }
  const auto& key = rescue.key_place();
  return {Failure::kSystem, message,
          key ? "open it with a new key, which is in " + *key : "that opens with the key that you gave"};
}

}  // namespace

void edit_data(const EditPlan& plan, const std::string& if_unchanged) {
  Rescue rescue(plan.path, plan.audience, plan.armor);
  Editor editor;
  Edited edited = let_user_edit(editor, plan);
  const std::string name = printable(plan.path);
  std::optional<io::FileSource> text;
  if (edited.file) text.emplace(std::move(*edited.file));
  if (edited.failure)
    throw rescue_all(rescue, plan, text, edited, name + ": " + *edited.failure + ", so it was not changed");

  try {
    if (text) plan.store(*text);
  } catch (const std::exception&) {
    throw rescue_all(rescue, plan, text, edited, current_error().what());
  }
  if (edited.has_changed) return;
  const std::string hint = "\nhint: the editor (" + editor.name() +
                           ") returned at once; it must wait until you are done, which may take --wait";
  inform(name + ": " + if_unchanged + (editor.has_returned_at_once() ? hint : ""));
}

}  // namespace gcmcrypt::cmd
