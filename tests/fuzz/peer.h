// A flow on streams in memory, and the far end of its wire.
#pragma once

#include "support.h"
#include "tunnel/flow.h"

namespace gcmcrypt::fuzz {

using tunnel::Role;

class FakeStream : public tunnel::Stream {
 public:
  tunnel::Transfer read(std::span<const MutableBytes> pieces) override;
  tunnel::Transfer write(std::span<const ByteView> pieces) override;
  int shut_down() override;
  size_t unread() override { return incoming.size() - taken; }
  bool is_sending() override { return has_send_queue; }
  size_t unsent() override { return has_send_queue ? 1 : 0; }
  bool was_reset() override { return read_error != 0; }
  void mark_whole() override { is_whole = true; }
  void close() override;

  // As poll() would say.
  tunnel::Readiness ready_for(tunnel::Readiness interest);

  // What the stream will do.
  Bytes incoming;
  size_t most_per_read = SIZE_MAX;
  size_t room = SIZE_MAX;
  bool has_end = false;  // after `incoming`
  bool has_send_queue = false;
  int read_error = 0;  // after `incoming`
  int write_error = 0;

  // What the flow did.
  size_t taken = 0;
  Bytes written;
  bool is_shut_down = false;
  bool is_whole = false;
  std::optional<bool> closed_whole;
};

// The flow under test.
class End {
 public:
  End();
  // A client that is no spare has its application from the start. Its server has secret_key(0).
  End(Role role, const tunnel::Terms& terms, bool is_spare = false);

  SecretBytes state() const { return tunnel::encode(flow->save(), now); }
  // These replace the flow.
  void restore(ByteView state, bool has_wire, bool has_application);
  void hand_over();

  // Runs the flow until it waits.
  void run();
  void wait(tunnel::Duration duration);
  // Lets every timer fire, and requires that the flow ends.
  void finish();

  FakeStream wire, application;
  tunnel::Time now{};
  tunnel::Services services;
  std::unique_ptr<tunnel::Flow> flow;
};

inline constexpr uint32_t kResumeSeconds = 60;

// Those of an end that supports `features` and no others.
tunnel::Terms terms_of(tunnel::Credentials credentials, tunnel::Features features = {});

// Fixed keys, which differ for each number up to 3.
const keys::SecretKey& secret_key(size_t number);
const tunnel::TunnelKey& tunnel_key(tunnel::Mode mode, size_t number);

Bytes preamble(tunnel::Mode mode);
// The message after its length.
Bytes framed(ByteView message);
// A record's frame, sealed by OpenSSL.
Bytes sealed_frame(const tunnel::Key& key, uint64_t number, ByteView plaintext);

}  // namespace gcmcrypt::fuzz
