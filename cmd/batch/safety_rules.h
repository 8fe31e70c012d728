// Which files a run may read, consume and write over.
#pragma once

#include <set>

#include "cmd/batch/job.h"
#include "cmd/keys/key_sources.h"
#include "io/source.h"

namespace gcmcrypt::cmd {

enum class InputUse {
  kRead,
  kLook,  // as a dry run does, which must not wait for a FIFO
  kRemove,
  kReplace,
};

// Any thread may call its methods.
class SafetyRules {
 public:
  // `key_sources` must outlive it.
  SafetyRules(const JobPlan& plan, const KeySources& key_sources);

  // To be removed or replaced, it must be a regular file that holds none of this run's keys.
  File open_input(const Job& job, InputUse use) const;

  // Throws if the file or device at `path`, with `status`, is an input of this run or holds its keys. `input`
  // is the job's own, if it has one.
  void refuse_to_overwrite(const Job& job, const io::FileSource* input, const std::string& path,
                           const struct stat& status) const;

 private:
  const KeySources& key_sources_;
  std::set<FileId> named_inputs_;
};

}  // namespace gcmcrypt::cmd
