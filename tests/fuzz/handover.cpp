// What one daemon leaves for the next. The input is the memfd's content; no descriptor is touched.
#include <set>

#include "daemon/upgrade/state_format.h"
#include "support.h"

namespace gcmcrypt::fuzz {

void check_handover(ByteView input) {
  daemon::SavedState state;
  if (failure_of({Failure::kDamaged}, [&] { state = daemon::parse_saved_state(input); })) return;

  std::set<int> descriptors = {0, 1, 2};
  for (const int descriptor : state.descriptors())
    require(descriptor >= 0 && descriptors.insert(descriptor).second, "each descriptor has one owner");
  std::set<uint64_t> serials;
  for (const daemon::SavedConnection& connection : state.connections) {
    require(connection.tunnel < state.tunnels.size(), "a connection has a tunnel");
    require(connection.serial < state.next_serial && serials.insert(connection.serial).second,
            "no id is used twice");
    require_safe_to_show(connection.address.text() + connection.server.text());
  }

  const SecretBytes written = daemon::serialize(state);
  daemon::SavedState again = daemon::parse_saved_state(written);
  require(same(daemon::serialize(again), written), "a state can be passed on any number of times");
}

}  // namespace gcmcrypt::fuzz
