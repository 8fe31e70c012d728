#include "daemon/upgrade/handover.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

namespace gcmcrypt::daemon {
namespace {

constexpr std::string_view kName = "the upgrade's state";

File create_memory() {
  Descriptor memory(memfd_create("gcmcryptd-state", MFD_CLOEXEC));
  if (!memory) throw file_error(kName, "cannot create");
  return {std::move(memory), kName};
}

bool empty(const File& memory) {
  return uninterrupted([&] { return ftruncate(memory.number(), 0); }) == 0;
}

// False if any of them is not open.
bool set_close_on_exec(const std::vector<int>& descriptors, bool closes) {
  bool are_open = true;
  for (const int descriptor : descriptors)
    are_open &= fcntl(descriptor, F_SETFD, closes ? FD_CLOEXEC : 0) == 0;
  return are_open;
}

}  // namespace

Handover::Handover(Dispatcher& dispatcher, const Listeners& listeners, std::string note,
                   const std::vector<int>& descriptors)
    : memory_(create_memory()) {
  SavedState state{std::move(note)};
  listeners.save(state);
  dispatcher.save(state);
  descriptors_ = state.descriptors();
  descriptors_.insert(descriptors_.end(), descriptors.begin(), descriptors.end());
  descriptors_.push_back(descriptor());
  memory_.write(serialize(state));
  set_close_on_exec(descriptors_, false);
}

Handover::~Handover() {
  set_close_on_exec(descriptors_, true);
  if (!empty(memory_)) std::abort();
}

Inheritance::Inheritance(Descriptor memory) {
  const File file(std::move(memory), kName);
  SecretBytes bytes(static_cast<size_t>(file.status().st_size));
  bytes.resize(file.read_at(0, bytes));
  if (!empty(file)) throw file_error(kName, "cannot empty");
  state_ = parse_saved_state(bytes);
  if (!set_close_on_exec(state_.descriptors(), true))
    throw Error(Failure::kDamaged, std::string(kName) + " names a descriptor that is not open");
}

}  // namespace gcmcrypt::daemon
