#include "io/source.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace gcmcrypt::io {
namespace {

// The first buffer holds a small file whole. It doubles with each refill, for callers that stream by peek().
constexpr size_t kFirstLookahead = 8 * kKiB;
constexpr size_t kLargestLookahead = 128 * kKiB;

bool is_same_version(const struct stat& a, const struct stat& b) {
  return FileId(a) == FileId(b) && a.st_size == b.st_size && mtime_of(a) == mtime_of(b);
}

}  // namespace

size_t Source::fetch_unless_ended(MutableBytes buffer) {
  const size_t count = ended_ ? 0 : fetch(buffer);
  ended_ = count == 0;
  return count;
}

size_t Source::read_some(MutableBytes buffer) {
  const size_t count = unread_.empty() ? fetch_unless_ended(buffer) : move_front(unread_, buffer);
  position_ += count;
  return count;
}

size_t Source::read(MutableBytes buffer) {
  size_t done = 0;
  while (done < buffer.size()) {
    const size_t count = read_some(buffer.subspan(done));
    if (count == 0) break;
    done += count;
  }
  return done;
}

ByteView Source::peek(size_t at_least) {
  if (unread_.size() >= at_least || ended_) return unread_;
  const size_t kept = unread_.size();
  if (kept != 0) std::memmove(lookahead_.data(), unread_.data(), kept);
  const size_t usual = std::clamp(2 * lookahead_.size(), kFirstLookahead, kLargestLookahead);
  lookahead_.resize(std::max(at_least, usual));

  const MutableBytes all = lookahead_;
  unread_ = all.first(kept);
  while (unread_.size() < at_least && !ended_) {
    unread_ = all.first(unread_.size() + fetch_unless_ended(all.subspan(unread_.size())));
  }
  return unread_;
}

void Source::consume(size_t count) {
  unread_ = unread_.subspan(count);
  position_ += count;
}

bool Source::starts_with(std::string_view text) {
  // One byte at a time, so as not to wait for input that cannot change the answer.
  for (size_t size = 1; size <= text.size(); ++size) {
    if (!as_text(peek(size)).starts_with(text.substr(0, size))) return false;
  }
  return true;
}

bool Source::consume_if(std::string_view text) {
  if (!starts_with(text)) return false;
  consume(text.size());
  return true;
}

size_t Source::read_at(uint64_t, MutableBytes) const { throw system_error(name_ + ": cannot seek", ESPIPE); }
void Source::move_to(uint64_t) { throw system_error(name_ + ": cannot seek", ESPIPE); }

void Source::read_exactly_at(uint64_t position, MutableBytes buffer) const {
  if (read_at(position, buffer) == buffer.size()) return;
  throw Error(Failure::kSystem, name_ + ": it ends before the size that it states", "read it through a pipe");
}

void Source::seek(uint64_t position) {
  move_to(position);
  position_ = position;
  unread_ = {};
  ended_ = false;
}

Error Source::damaged(const std::string& cause, const std::string& hint) const {
  return {Failure::kDamaged, name_ + ": " + cause, hint};
}

FileSource::FileSource(File file, Meter* meter)
    : Source(file.name()),
      file_(std::make_shared<File>(std::move(file))),
      status_(file_->status()),
      meter_(meter) {
  if (!S_ISREG(status_.st_mode) && !S_ISBLK(status_.st_mode)) return;
  const off_t start = lseek(file_->number(), 0, SEEK_CUR);
  // Some special files are regular, yet only stream.
  if (start >= 0) {
    start_ = static_cast<uint64_t>(start);
    auto end = static_cast<uint64_t>(status_.st_size);
    if (S_ISBLK(status_.st_mode)) {
      end = seek_descriptor(0, SEEK_END);
      seek_descriptor(start_, SEEK_SET);
    }
    size_ = end - std::min(start_, end);
  }
  if (is_whole_file()) fingerprint_ = std::make_shared<Fingerprint>();
}

uint64_t FileSource::seek_descriptor(uint64_t offset, int whence) const {
  const off_t reached = lseek(file_->number(), static_cast<off_t>(offset), whence);
  if (reached < 0) throw file_error(name(), "cannot seek");
  return static_cast<uint64_t>(reached);
}

void FileSource::move_to(uint64_t position) {
  seek_descriptor(start_ + position, SEEK_SET);
  fetched_ = position;
}

MutableBytes FileSource::within_device(uint64_t position, MutableBytes buffer) const {
  if (!is_device() || !size_) return buffer;
  return buffer.first(std::min<uint64_t>(buffer.size(), *size_ - std::min(position, *size_)));
}

void FileSource::account(uint64_t position, ByteView bytes, bool ended) const {
  if (meter_ != nullptr) meter_->fetch_add(bytes.size(), std::memory_order_relaxed);
  if (fingerprint_) fingerprint_->add(position, bytes);
  const uint64_t end = position + bytes.size();
  if (ended && end < size_.value_or(0) && !is_same_version(status_, file_->status())) {
    throw Error(Failure::kSystem,
                name() + ": the file shrank while it was read, at byte " + std::to_string(end),
                "try again when nothing is writing to it");
  }
}

size_t FileSource::read_at(uint64_t position, MutableBytes buffer) const {
  const size_t count = file_->read_at(start_ + position, within_device(position, buffer));
  account(position, buffer.first(count), count < buffer.size());
  return count;
}

size_t FileSource::fetch(MutableBytes buffer) {
  const size_t count = file_->read_some(within_device(fetched_, buffer));
  account(fetched_, buffer.first(count), count == 0);
  fetched_ += count;
  if (S_ISFIFO(status_.st_mode)) widener_.count(*file_, count);
  return count;
}

size_t FunctionSource::read_at(uint64_t position, MutableBytes buffer) const {
  buffer = buffer.first(std::min<uint64_t>(buffer.size(), size_ - std::min(position, size_)));
  if (!buffer.empty()) read_(position, buffer);
  return buffer.size();
}

size_t FunctionSource::fetch(MutableBytes buffer) {
  const size_t count = read_at(fetched_, buffer);
  fetched_ += count;
  return count;
}

size_t MemorySource::fetch(MutableBytes buffer) { return move_front(rest_, buffer); }

bool is_untouched(const struct stat& a, const struct stat& b) {
  return is_same_version(a, b) && a.st_ctim.tv_sec == b.st_ctim.tv_sec &&
         a.st_ctim.tv_nsec == b.st_ctim.tv_nsec;
}

}  // namespace gcmcrypt::io
