#include "cmd/batch/cbc_lanes.h"

#include <list>

namespace gcmcrypt::cmd {
namespace {

Content content_of(format::OpensslText text) {
  return encrypted_content(text != format::OpensslText::kBinary);
}

struct Lane {
  Lane(Batch& batch, const Job& taken, const format::OpensslKeying& keying, format::OpensslText text)
      : job(taken),
        input(batch.open_input(job), batch.meter()),
        output(batch.open(job, {content_of(text), &input})),
        encryptor(input, output->sink(), keying, text) {}

  Job job;
  io::FileSource input;
  std::unique_ptr<Output> output;
  format::OpensslEncryptor encryptor;
};

class Lanes {
 public:
  Lanes(Batch& batch, const format::OpensslKeying& keying, format::OpensslText text)
      : batch_(batch), keying_(keying), text_(text) {}

  void run(size_t most_lanes) {
    // One more lane is opened in each round, so that the first thread does not take every file.
    for (size_t width = 1; const auto job = batch_.next();) {
      // A FIFO is done alone: it would block the other lanes, and its writer may be waiting for their
      // outputs.
      const bool alone = may_wait_for_others(*job) || batch_.is_short_of_space();
      if (alone) drain();
      attempt(*job, [&] { start(*job); });
      if (alone) drain();
      for (; lanes_.size() >= width; width = std::min(width + 1, most_lanes)) advance();
    }
    drain();
  }

 private:
  // A failure ends one file, and is reported.
  template <class Step>
  bool attempt(const Job& job, Step step) try {
    step();
    return true;
  } catch (const std::exception&) {
    batch_.record(job, current_error());
    return false;
  }

  void start(const Job& job) {
    if (!batch_.is_dry_run()) {
      lanes_.emplace_back(batch_, job, keying_, text_);
      return;
    }
    const io::FileSource input(batch_.open_input(job));
    batch_.open(job, {content_of(text_), &input});
    batch_.record(job, JobResult::kDone);
  }

  void drain() {
    while (!lanes_.empty()) advance();
  }

  // Takes every file one piece further, and frees the lanes of those that end or fail.
  void advance() {
    pieces_.clear();
    for (auto lane = lanes_.begin(); lane != lanes_.end();) {
      const bool has_read = attempt(lane->job, [&] { pieces_.push_back(lane->encryptor.read()); });
      lane = has_read ? std::next(lane) : lanes_.erase(lane);
    }
    cipher::cbc_encrypt_streams(pieces_);
    auto lane = lanes_.begin();
    for (const cipher::CbcStream& piece : pieces_) {
      const bool has_written = attempt(lane->job, [&] { write(*lane, piece); });
      lane = has_written && !lane->encryptor.is_done() ? std::next(lane) : lanes_.erase(lane);
    }
  }

  void write(Lane& lane, const cipher::CbcStream& piece) {
    lane.encryptor.write(piece);
    if (!lane.encryptor.is_done()) return;
    batch_.record(lane.job, batch_.commit(lane.job, *lane.output));
  }

  Batch& batch_;
  const format::OpensslKeying& keying_;
  format::OpensslText text_;
  std::list<Lane> lanes_;
  std::vector<cipher::CbcStream> pieces_;
};

}  // namespace

void encrypt_in_lanes(Batch& batch, const format::OpensslKeying& keying, format::OpensslText text,
                      size_t most_lanes) {
  Lanes(batch, keying, text).run(most_lanes);
}

}  // namespace gcmcrypt::cmd
