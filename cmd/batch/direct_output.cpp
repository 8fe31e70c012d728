#include "cmd/batch/direct_output.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "base/path.h"
#include "base/text.h"
#include "cmd/console.h"
#include "cmd/descriptors.h"

namespace gcmcrypt::cmd {
namespace {

// More than any header, armored or not.
constexpr size_t kMostHeldBack = 4 * kMiB;

Error device_in_use(const std::string& name) {
  return {Failure::kSystem, name + ": the block device is mounted or in use, so it is not written",
          "unmount it first"};
}

// With O_EXCL, opening a block device fails if it is mounted, and nothing can mount it while it is open.
File open_directly(const std::string& path) {
  if (descriptor_named(path)) {
    File file = open_named(path, O_WRONLY);
    if (!S_ISBLK(file.status().st_mode)) return file;
    const std::string again = "/proc/self/fd/" + std::to_string(file.number());
    const Descriptor claim(open(again.c_str(), O_RDONLY | O_EXCL | O_CLOEXEC));
    if (!claim && errno == EBUSY) throw device_in_use(file.name());
    return file;
  }
  const auto status = status_of(path, Links::kFollow);
  const bool is_device = status && S_ISBLK(status->st_mode);
  try {
    return File::open(path, O_WRONLY | (is_device ? O_EXCL : 0));
  } catch (const Error& error) {
    if (is_device && error.system_errno() == EBUSY) throw device_in_use(printable(path));
    throw;
  }
}

uint64_t room_on(const File& device) {
  uint64_t size = 0;
  const off_t position = lseek(device.number(), 0, SEEK_CUR);
  if (position < 0 || ioctl(device.number(), BLKGETSIZE64, &size) != 0)
    throw file_error(device.name(), "cannot find its size");
  return size - std::min(size, static_cast<uint64_t>(position));
}

// Drops the parts of UTF-8 characters that were cut at either end of a piece.
std::string_view whole_characters_of(std::string_view text) {
  const auto continues = [](char byte) { return (byte & 0xc0) == 0x80; };
  for (int i = 0; i < 3 && !text.empty() && continues(text.front()); ++i) text.remove_prefix(1);
  size_t last = text.size();
  while (last != 0 && text.size() - last < 3 && continues(text[last - 1])) --last;
  const bool may_be_cut = last != 0 && text.size() - last < 3 && (text[last - 1] & 0xc0) == 0xc0;
  return may_be_cut && !is_utf8(text.substr(last - 1)) ? text.substr(0, last - 1) : text;
}

class TextOnlySink : public io::Sink {
 public:
  explicit TextOnlySink(const File& terminal) : terminal_(terminal) {}

  void write(ByteView bytes) override {
    if (is_plain_text(whole_characters_of(as_text(bytes)))) return terminal_.write(bytes);
    throw Error(Failure::kUsage, terminal_.name() + ": binary data is not written to a terminal",
                "redirect it, name a file with -o, or use `-o -` to see it all the same");
  }

 private:
  const File& terminal_;
};

}  // namespace

class DirectOutput::DeviceSink : public io::Sink {
 public:
  explicit DeviceSink(const File& device) : device_(device), room_(room_on(device)) {}

  void write(ByteView bytes) override {
    expect(bytes.size());
    room_ -= bytes.size();
    if (has_begun_) return device_.write(bytes);
    append(held_, bytes);
    if (held_.size() >= kMostHeldBack) begin();
  }

  void expect(uint64_t size) override {
    if (size <= room_) return;
    throw Error(Failure::kSystem, device_.name() + ": the block device is too small, by at least " +
                                      counted(size - room_, "byte"));
  }

  void begin() {
    if (!std::exchange(has_begun_, true)) device_.write(std::exchange(held_, {}));
  }

  bool has_begun() const { return has_begun_; }

 private:
  const File& device_;
  uint64_t room_;
  bool has_begun_ = false;
  SecretBytes held_;
};

DirectOutput::DirectOutput(const std::string& path, const Payload& payload, const OutputOptions& options)
    : payload_(payload), options_(options), file_(open_directly(path)) {
  const Content content = payload.content;
  const bool is_terminal = isatty(file_.number()) != 0;
  if (is_terminal && content == Content::kCiphertext) {
    throw Error(Failure::kUsage, file_.name() + ": binary ciphertext is not written to a terminal",
                "redirect it, name a file with -o, or use -a for text");
  }
  if (S_ISBLK(file_.status().st_mode)) {
    auto device = std::make_unique<DeviceSink>(file_);
    if (content != Content::kPlaintext && payload.input != nullptr) {
      const uint64_t size = payload.input->size().value_or(0);
      device->expect(content == Content::kArmor ? size / 3 * 4 : size);
    }
    device_ = device.get();
    sink_ = std::move(device);
  } else if (is_terminal && content == Content::kPlaintext && !options.path) {
    sink_ = std::make_unique<TextOnlySink>(file_);
  } else {
    sink_ = std::make_unique<io::StreamSink>(file_);
  }
}

DirectOutput::~DirectOutput() {
  // Not a warning, which -q would hide: the exit code alone suggests that nothing has changed.
  if (device_ != nullptr && device_->has_begun())
    write_message("gcmcrypt: " + file_.name() + ": the block device was partly overwritten");
}

std::optional<Commit> DirectOutput::finish() {
  check_input(payload_, true);
  if (device_ != nullptr) device_->begin();
  if (device_ != nullptr || options_.sync) file_.sync();
  file_.flush();
  device_ = nullptr;
  for (const std::string& warning : warnings_) warn(warning);
  return std::nullopt;
}

}  // namespace gcmcrypt::cmd
