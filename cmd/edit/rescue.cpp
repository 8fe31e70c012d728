#include "cmd/edit/rescue.h"

#include <cstdlib>

#include "base/path.h"
#include "base/text.h"
#include "cmd/batch/staged_output.h"
#include "cmd/console.h"

namespace gcmcrypt::cmd {
namespace {

// Leaves room for the suffix within a name's 255 bytes.
constexpr size_t kLongestStem = 230;

void write_in_form(ByteView sealed, bool armor, io::Sink& out) {
  if (!armor) return out.write(sealed);
  io::ArmorSink text(out);
  text.write(sealed);
  text.finish();
}

}  // namespace

Rescue::Rescue(std::string path, const format::Audience& audience, bool armor)
    : path_(std::move(path)), armor_(armor), encryptor_(sealed_, audience, {}, printable(path_)) {}

std::string Rescue::write_beside(const std::string& path) const {
  const std::string name = name_of(path);
  const std::string stem = path.substr(0, path.size() - name.size()) + name.substr(0, kLongestStem);
  for (unsigned number = 1;; ++number) {
    std::string target = stem + ".edit-" + std::to_string(number) + ".gcm";
    try {
      FileOutput output = FileOutput::create(target, Content::kPlaintext);  // for its mode, 0600
      write_in_form(sealed_.content, armor_, output.sink());
      output.commit();
      return target;
    } catch (const Error& error) {
      if (error.system_errno() != EEXIST) throw;
    }
  }
}

std::string Rescue::save(io::Source& text, const std::string& memory_directory) {
  for (ByteView part; !(part = text.peek(1)).empty(); text.consume(part.size())) encryptor_.update(part);
  encryptor_.finish();

  const char* chosen = std::getenv("TMPDIR");
  const std::string temporary = chosen != nullptr && *chosen != 0 ? chosen : "/var/tmp";
  const std::string name = name_of(path_);
  for (const std::string& path : {path_, join_path(temporary, name), join_path(memory_directory, name)}) {
    try {
      return printable(write_beside(path));
    } catch (const Error& error) {
      warn(error.what());
    }
  }
  io::MemorySink armored;
  write_in_form(sealed_.content, true, armored);
  write_message(std::string(as_text(armored.content)));
  return "the armored block above";
}

}  // namespace gcmcrypt::cmd
