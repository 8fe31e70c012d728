#include "cmd/process/command_source.h"

#include <unistd.h>

#include "base/text.h"
#include "cmd/numbers.h"

namespace gcmcrypt::cmd {

ExitStatuses parse_exit_statuses(std::string_view text, std::string_view option) {
  ExitStatuses statuses;
  do {
    statuses.set(parse_count(trim(take_until(text, ',')), option, 0, statuses.size() - 1));
  } while (!text.empty());
  return statuses;
}

CommandSource::CommandSource(std::vector<std::string> command, const ExitStatuses& accepted, io::Meter* meter)
    : io::Source(printable(command.at(0))), accepted_(accepted) {
  Pipe pipe(name());
  output_.emplace(File(std::move(pipe.read_end), name()), meter);
  child_.emplace(std::move(command), Child::Setup{.redirects = {{pipe.write_end.get(), STDOUT_FILENO}}});
}

size_t CommandSource::fetch(MutableBytes buffer) {
  if (const size_t count = output_.value().read_some(buffer); count != 0) return count;
  const Child::Ending ending = child_.value().wait();
  if (!ending.was_killed && accepted_[static_cast<size_t>(ending.code)]) return 0;
  throw Error(Failure::kSystem, name() + ": the command " + ending.text(),
              "its output may be incomplete, so no valid file was made of it");
}

}  // namespace gcmcrypt::cmd
