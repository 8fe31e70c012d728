#include "cmd/batch/cbc_lanes.h"

#include <sys/resource.h>

#include <list>

#include "cmd/console.h"

namespace gcmcrypt::cmd {
namespace {

// Opening, reading or writing anything but a regular file can wait for another program.
bool may_wait(const Job& job) {
  const auto is_special = [](const std::string& path) {
    struct stat status {};
    return path == "-" || (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode));
  };
  return job.kind == Job::Kind::kNamed && (is_special(job.input) || is_special(job.output));
}

struct Lane {
  Lane(Batch& batch, const Job& job, const format::OpensslKeying& keying, format::OpensslText text)
      : input(batch.open_input(job), batch.meter()),
        output(batch.examine_output(
            job, text == format::OpensslText::kBinary ? Content::kCiphertext : Content::kArmor, &input)),
        encryptor(input, output.open(), keying, text) {}

  io::FileSource input;
  Output output;
  format::OpensslEncryptor encryptor;
};

class Lanes {
 public:
  Lanes(Batch& batch, const format::OpensslKeying& keying, format::OpensslText text)
      : batch_(batch), keying_(keying), text_(text) {}

  void run(size_t most_lanes) {
    // One more lane is opened in each round, so that the first thread does not take every file.
    for (size_t width = 1; const auto job = batch_.next();) {
      // A file that may wait goes alone: it would hold up the others, and its writer may be waiting for them.
      const bool alone = may_wait(*job);
      if (alone) drain();
      attempt([&] { lanes_.emplace_back(batch_, *job, keying_, text_); });
      if (alone) drain();
      for (; lanes_.size() >= width; width = std::min(width + 1, most_lanes)) advance();
    }
    drain();
  }

 private:
  // A failure ends one file, and is reported.
  template <class Step>
  bool attempt(Step step) try {
    step();
    return true;
  } catch (const std::exception&) {
    batch_.record(current_error());
    return false;
  }

  void drain() {
    while (!lanes_.empty()) advance();
  }

  // Takes every file one piece further, and frees the lanes of those that end or fail.
  void advance() {
    pieces_.clear();
    for (auto lane = lanes_.begin(); lane != lanes_.end();) {
      const bool has_read = attempt([&] { pieces_.push_back(lane->encryptor.read()); });
      lane = has_read ? std::next(lane) : lanes_.erase(lane);
    }
    cipher::cbc_encrypt_streams(pieces_);
    auto lane = lanes_.begin();
    for (const cipher::CbcStream& piece : pieces_) {
      const bool has_written = attempt([&] { write(*lane, piece); });
      lane = has_written && !lane->encryptor.is_done() ? std::next(lane) : lanes_.erase(lane);
    }
  }

  void write(Lane& lane, const cipher::CbcStream& piece) {
    lane.encryptor.write(piece);
    if (!lane.encryptor.is_done()) return;
    lane.output.commit_whole(lane.input);
    batch_.record(Outcome::kDone);
  }

  Batch& batch_;
  const format::OpensslKeying& keying_;
  format::OpensslText text_;
  std::list<Lane> lanes_;
  std::vector<cipher::CbcStream> pieces_;
};

}  // namespace

unsigned most_open_jobs() {
  // An input, an output, and one more to commit it. The rest is left for what was inherited, and for walks.
  constexpr rlim_t kDescriptorsPerJob = 4;
  constexpr rlim_t kSetAside = 16;
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur < kSetAside + kDescriptorsPerJob) return 1;
  return static_cast<unsigned>(std::min<rlim_t>((limit.rlim_cur - kSetAside) / kDescriptorsPerJob, UINT_MAX));
}

void encrypt_in_lanes(Batch& batch, const format::OpensslKeying& keying, format::OpensslText text,
                      size_t most_lanes) {
  Lanes(batch, keying, text).run(most_lanes);
}

}  // namespace gcmcrypt::cmd
