#include "peer.h"

#include "support/openssl.h"

namespace gcmcrypt::fuzz {
namespace {

tunnel::ThreadMemory& memory() {
  static tunnel::ThreadMemory shared;
  return shared;
}

Secret<32> key_bytes(size_t number) { return Secret<32>(sample_data(32 * (number + 1)).last<32>()); }

}  // namespace

tunnel::Transfer FakeStream::read(std::span<const MutableBytes> pieces) {
  require(!closed_whole, "a closed stream is not read");
  if (unread() == 0) return {.end = has_end && read_error == 0, .error = read_error};
  // Large amounts a byte at a time would be slow, and reach a rekey, which the far end does not follow.
  const size_t most = std::max(most_per_read, incoming.size() / 128);
  Choices rest(ByteView(incoming).subspan(taken, std::min(unread(), most)));
  const size_t before = taken;
  for (const MutableBytes piece : pieces) {
    const ByteView part = rest.up_to(piece.size());
    std::ranges::copy(part, piece.begin());
    taken += part.size();
  }
  return {.size = taken - before};
}

tunnel::Transfer FakeStream::write(std::span<const ByteView> pieces) {
  require(!closed_whole && !is_shut_down, "nothing is written after the end");
  require(pieces.size() <= kMaxPieces, "a write has few enough pieces");
  if (write_error != 0) return {.error = write_error};
  const size_t before = written.size();
  for (const ByteView piece : pieces) {
    const ByteView part = piece.first(std::min(piece.size(), room));
    append(written, part);
    room -= part.size();
  }
  return {.size = written.size() - before};
}

int FakeStream::shut_down() {
  require(!closed_whole, "a closed stream is not shut down");
  is_shut_down = write_error == 0;
  return write_error;
}

void FakeStream::close() {
  require(!closed_whole, "a stream is closed once");
  closed_whole = is_whole;
}

tunnel::Readiness FakeStream::ready_for(tunnel::Readiness interest) {
  return {interest.read && (unread() != 0 || has_end || read_error != 0),
          interest.write && (room != 0 || write_error != 0)};
}

End::End() : flow(std::make_unique<tunnel::Flow>(memory())) {}

End::End(Role role, const tunnel::Terms& terms, bool is_spare) : End() {
  if (role == Role::kServer) {
    services = std::make_shared<const std::vector<tunnel::Terms>>(1, terms);
    flow->attach(std::make_unique<tunnel::Link>(services, wire, memory(), now), now);
    return;
  }
  if (!is_spare) flow->open(application, {}, now);
  flow->attach(std::make_unique<tunnel::Link>(tunnel::Offer{terms, secret_key(0).public_key(), is_spare},
                                              wire, memory(), now),
               now);
}

void End::restore(ByteView state, bool has_wire, bool has_application) {
  flow = std::make_unique<tunnel::Flow>(memory());
  flow->restore(tunnel::decode<tunnel::SavedFlow>(state, now), has_wire ? &wire : nullptr,
                has_application ? &application : nullptr, services, now);
}

void End::hand_over() { restore(state(), flow->saves_wire(), flow->saves_application()); }

void End::run() {
  const auto moved = [&] {
    return wire.taken + wire.written.size() + application.taken + application.written.size();
  };
  for (size_t idle_turns = 0; !flow->is_finished();) {
    const tunnel::Events interest = flow->interest();
    const tunnel::Events ready{wire.ready_for(interest.wire), application.ready_for(interest.application)};
    const tunnel::Readiness neither;
    if (ready.wire == neither && ready.application == neither && flow->deadline() > now) return;
    const size_t before = moved();
    flow->advance(ready, now);
    idle_turns = moved() == before ? idle_turns + 1 : 0;
    require(idle_turns < 10, "a flow does not spin");
  }
}

void End::wait(tunnel::Duration duration) {
  now += duration;
  run();
}

void End::finish() {
  run();
  for (int turn = 0; turn < 20 && !flow->is_finished(); ++turn) {
    require(flow->deadline() != tunnel::kNever, "a flow that cannot go on has a deadline");
    wait(std::max<tunnel::Duration>(flow->deadline() - now, std::chrono::seconds(10)));
  }
  require(flow->is_finished() && wire.closed_whole.has_value(), "a flow ends, and closes its wire");
  require_safe_to_show(describe(flow->outcome()));
}

tunnel::Terms terms_of(tunnel::Credentials credentials, tunnel::Features features) {
  return {.credentials = std::make_shared<const tunnel::Credentials>(std::move(credentials)),
          .post_quantum = features.hybrid ? tunnel::PostQuantum::kPrefer : tunnel::PostQuantum::kOff,
          .standby = features.standby,
          .reverse = features.reverse,
          .echo = features.echo,
          .resume_timeout = std::chrono::seconds(features.resume ? kResumeSeconds : 0)};
}

const keys::SecretKey& secret_key(size_t number) {
  using keys::SecretKey;
  static const std::array kKeys = {SecretKey(key_bytes(0)), SecretKey(key_bytes(1)), SecretKey(key_bytes(2)),
                                   SecretKey(key_bytes(3))};
  return kKeys.at(number);
}

const tunnel::TunnelKey& tunnel_key(tunnel::Mode mode, size_t number) {
  static const auto kKeys = [] {
    std::vector<tunnel::TunnelKey> all;
    for (size_t i = 0; i < 4; ++i) {
      all.emplace_back(keys::SharedKey{key_bytes(i)});
      all.emplace_back(secret_key(i));
    }
    return all;
  }();
  return kKeys.at(2 * number + (mode == tunnel::Mode::kPublic ? 1 : 0));
}

Bytes preamble(tunnel::Mode mode) { return {'G', 'C', 'M', 'T', 1, static_cast<uint8_t>(mode)}; }

Bytes framed(ByteView message) {
  Bytes frame;
  append(frame, big_endian(static_cast<uint16_t>(message.size())));
  append(frame, message);
  return frame;
}

Bytes sealed_frame(const tunnel::Key& key, uint64_t number, ByteView plaintext) {
  Bytes iv(4);
  append(iv, big_endian(number));
  return framed(test::openssl_gcm(key, iv, {}, plaintext));
}

}  // namespace gcmcrypt::fuzz
