#include "cmd/keys/ssh_unlock.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "cmd/process/child.h"

namespace gcmcrypt::cmd {
namespace {

constexpr int kKeyDescriptor = 3;

// A file in memory, zeroed before it is closed.
class MemoryFile {
 public:
  MemoryFile(ByteView content, const std::string& name) : file_(create(name), name) {
    file_.write_at(0, content);
  }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() {
    const auto size = static_cast<size_t>(std::max<off_t>(lseek(number(), 0, SEEK_END), 0));
    void* pages = mmap(nullptr, size, PROT_WRITE, MAP_SHARED, number(), 0);
    if (pages == MAP_FAILED) return;
    wipe(pages, size);
    munmap(pages, size);
  }

  int number() const { return file_.number(); }
  SecretBytes content() const {
    SecretBytes bytes(std::min(static_cast<size_t>(file_.status().st_size), keys::kMaxKeyFileSize));
    bytes.resize(file_.read_at(0, bytes));
    return bytes;
  }

 private:
  static Descriptor create(const std::string& name) {
    Descriptor file(memfd_create("gcmcrypt", MFD_CLOEXEC));
    // ssh-keygen refuses a key that others could read.
    if (!file || fchmod(file.get(), 0600) != 0) throw file_error(name, "cannot copy it in memory");
    return file;
  }

  File file_;
};

}  // namespace

SecretBytes unlock_ssh_key(const keys::KeyFile& locked, ByteView passphrase) {
  const std::optional<std::string> program = find_helper("ssh-keygen");
  if (!program) {
    throw Error(Failure::kUsage,
                locked.name + ": this SSH key has a passphrase, and ssh-keygen is not installed",
                "install OpenSSH's client, which unlocks it");
  }
  const MemoryFile key(keys::classify(locked.content).text, locked.name);
  SecretBytes line(passphrase.begin(), passphrase.end());
  line.push_back('\n');
  const MemoryFile answer(line, locked.name);
  const MemoryFile said({}, locked.name);

  // With no terminal and no graphical prompt, it takes the passphrase from standard input.
  Child keygen({*program, "-q", "-p", "-N", "", "-f", "/proc/self/fd/" + std::to_string(kKeyDescriptor)},
               {.role = ChildRole::kHelper,
                .redirects = {{answer.number(), STDIN_FILENO},
                              {said.number(), STDOUT_FILENO},
                              {said.number(), STDERR_FILENO},
                              {key.number(), kKeyDescriptor}},
                .without_terminal = true,
                .variable = "SSH_ASKPASS_REQUIRE=never"});
  const Child::Ending ending = keygen.wait();
  if (ending.succeeded()) return key.content();

  const SecretBytes output = said.content();
  const std::string_view text = trim(as_text(output));
  if (text.find("incorrect passphrase") != std::string_view::npos) {
    throw Error(Failure::kWrongKey, locked.name + ": wrong passphrase");
  }
  throw Error(Failure::kUsage, locked.name + ": cannot unlock this SSH key: ssh-keygen " + ending.text(),
              printable(text.substr(text.find_last_of('\n') + 1)));
}

}  // namespace gcmcrypt::cmd
