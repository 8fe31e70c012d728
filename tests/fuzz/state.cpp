// A connection's saved state. The first byte chooses the streams, and what they will do; the rest is the
// state, of this release or the one before.
#include "daemon/upgrade/version_1.h"
#include "peer.h"

namespace gcmcrypt::fuzz {

void check_state(ByteView input) {
  Choices choices(input);
  const uint64_t setup = choices.below(32);
  const auto is_set = [setup](int bit) { return (setup >> bit & 1) != 0; };
  End end;
  end.services = std::make_shared<const std::vector<tunnel::Terms>>(
      1, terms_of({{tunnel_key(tunnel::Mode::kShared, 0)}}));
  const ByteView state = choices.rest();
  const bool is_older = !state.empty() && state[0] == daemon::version_1::kVersion;
  if (failure_of({Failure::kDamaged}, [&] {
        end.restore(is_older ? ByteView(daemon::version_1::convert_flow(state)) : state, is_set(0),
                    is_set(1));
      })) {
    return require(!end.wire.closed_whole && !end.application.closed_whole,
                   "a refusal leaves the streams alone");
  }
  require(end.wire.written.empty() && end.application.written.empty(), "restoring moves no byte");
  const SecretBytes again = end.state();
  end.hand_over();
  require(same(end.state(), again), "a state survives another hand-over");

  append(end.wire.incoming, sample_data(is_set(2) ? 100 : 0));
  append(end.application.incoming, sample_data(is_set(3) ? 100 : 0));
  end.application.has_end = is_set(4);
  end.run();
  end.flow->grant_standby(end.now);
  end.wait(std::chrono::seconds(1));
  end.hand_over();
  end.wire.has_end = true;
  end.flow->abort(tunnel::AbortReason::kKeyRevoked, end.now);
  end.run();
  require(end.flow->is_finished(), "a restored flow can be ended");
  require(
      end.wire.closed_whole.has_value() == is_set(0) && end.application.closed_whole.has_value() == is_set(1),
      "a restored flow closes its streams");
  require_safe_to_show(describe(end.flow->outcome()));
}

}  // namespace gcmcrypt::fuzz
