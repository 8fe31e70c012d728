#include "cmd/edit/session.h"

#include "base/path.h"
#include "base/text.h"
#include "cmd/edit/editor.h"
#include "cmd/edit/rescue.h"
#include "cmd/edit/workspace.h"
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

Secret<32> fill(const Workspace& workspace, const EditPlan& plan) {
  const File file = workspace.create_file();
  io::StreamSink sink(file);
  plan.load(sink);
  return digest_of(file);
}

// The folder is gone when this returns, and with it whatever else the editor left there.
struct Edited {
  std::optional<File> file;  // if it changed
  std::optional<std::string> failure;
  std::string memory_directory;
};

Edited let_user_edit(const EditPlan& plan) {
  const Workspace workspace(plaintext_name(plan.path));
  const Secret<32> before = fill(workspace, plan);
  Edited edited{std::nullopt, run_editor(workspace.file_path()), workspace.parent()};
  try {
    if (File file = workspace.reopen_file(); digest_of(file) != before) edited.file = std::move(file);
  } catch (const Error& error) {
    if (!edited.failure) edited.failure = std::string("the editor left no file: ") + error.what();
  }
  return edited;
}

}  // namespace

bool edit_data(const EditPlan& plan) {
  Rescue rescue(plan.path, plan.audience, plan.armor);
  Edited edited = let_user_edit(plan);
  const std::string name = printable(plan.path);
  if (!edited.file && !edited.failure) return false;
  std::string message = edited.failure ? name + ": " + *edited.failure + ", so it was not changed" : "";
  if (!edited.file) throw Error(Failure::kSystem, message);

  io::FileSource text(std::move(*edited.file));
  if (!edited.failure) {
    try {
      plan.store(text);
      return true;
    } catch (const std::exception&) {
      message = current_error().what();
      text.seek(0);
    }
  }
  throw Error(Failure::kSystem, message + "; your edit is in " + rescue.save(text, edited.memory_directory),
              "that opens with the same keys");
}

}  // namespace gcmcrypt::cmd
