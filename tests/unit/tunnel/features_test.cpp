// HYBRID, STANDBY and REVERSE, one port, and the timers that they bring.
#include "two_ends.h"

namespace gcmcrypt::tunnel {
namespace {

using Agreement = TwoEnds;
using Spares = TwoEnds;
using Timers = TwoEnds;

TEST_F(Agreement, HybridNeedsBothEnds) {
  using enum PostQuantum;
  for (const auto& [client, server, hybrid] : {std::tuple(kPrefer, kPrefer, true),
                                               {kRequire, kRequire, true},
                                               {kPrefer, kOff, false},
                                               {kOff, kPrefer, false}}) {
    client_ = std::make_unique<Flow>(memory_);
    call(terms(client), terms(server));
    EXPECT_TRUE(server_->wants_target());
    EXPECT_EQ(client_->link()->features().hybrid, hybrid);
    EXPECT_EQ(server_->link()->features().hybrid, hybrid);
  }
}

TEST_F(Agreement, AServerThatRequiresHybridSendsNothing) {
  call(terms(PostQuantum::kOff), terms(PostQuantum::kRequire));
  EXPECT_TRUE(wire_->back.written.empty());
  EXPECT_EQ(server_->outcome().cause, Cause::kNotPostQuantum);
  EXPECT_EQ(client_->outcome().cause, Cause::kRefused);
  EXPECT_NE(describe(client_->outcome()).find("post_quantum"), std::string::npos);
}

TEST_F(Agreement, AClientThatRequiresHybridSendsNoRecord) {
  send(at_client_, as_bytes("secret"));
  call(terms(PostQuantum::kRequire), terms(PostQuantum::kOff));
  EXPECT_EQ(client_->outcome().cause, Cause::kNotPostQuantum);
  EXPECT_EQ(at_client_.back.taken, 0U);
  EXPECT_EQ(server_->outcome().cause, Cause::kHandshakeCut);
  EXPECT_NE(describe(server_->outcome()).find("post_quantum"), std::string::npos);
}

TEST_F(Agreement, KeyAndOpenShareOneWrite) {
  size_t writes = 0;
  client_->open(at_client_.near, {}, now_);
  dial({terms()}, one_service(terms()));
  step_server();
  wire_->near.limit = [&, calls = 0]() mutable {
    writes += calls++ == 0 ? 0U : 1U;  // the first is the read
    return SIZE_MAX;
  };
  step_client();
  EXPECT_TRUE(client_->is_open());
  EXPECT_EQ(writes, 1U);
}

TEST_F(Agreement, AnAgentAndAServerBothSayWhy) {
  keep_spare(reversed(), terms());
  EXPECT_EQ(client_->outcome().cause, Cause::kNotARelay);
  EXPECT_NE(describe(server_->outcome()).find("not a relay"), std::string::npos);
}

TEST_F(Agreement, ARelayTurnsAClientAway) {
  send(at_client_, as_bytes("request"));
  call(terms(), reversed());
  EXPECT_EQ(client_->outcome().reason, AbortReason::kIncompatible);
  EXPECT_EQ(server_->outcome().reason, AbortReason::kIncompatible);
  EXPECT_TRUE(server_->is_finished() && at_client_.forth.was_reset);

  client_ = std::make_unique<Flow>(memory_);
  keep_spare(terms(), reversed());
  EXPECT_EQ(client_->outcome().reason, AbortReason::kIncompatible);
}

TEST_F(Agreement, ASpareNeedsAServerThatKeepsThem) {
  keep_spare(terms(), {shared_credentials()});
  EXPECT_EQ(client_->outcome().cause, Cause::kNoStandby);
  EXPECT_FALSE(server_->link()->is_authentic());
}

TEST_F(Agreement, AListenerTriesEachServiceAFewKeysAtATime) {
  std::vector<TunnelKey> keys;
  keys.reserve(9);
  for (int i = 0; i < 9; ++i) keys.emplace_back(keys::SecretKey::generate());
  const keys::SecretKey wanted = keys::SecretKey::generate();
  keys.emplace_back(wanted);
  auto services = std::make_shared<std::vector<Terms>>();
  for (const char* name : {"ssh", "redis", "db"}) {
    services->push_back({std::make_shared<const Credentials>(Credentials{.keys = keys, .service = name})});
  }
  services->back().timeouts.heartbeat_seconds = 7;

  const Credentials own{.keys = {TunnelKey(keys::SecretKey::generate())}, .service = "db"};
  client_->open(at_client_.near, {}, now_);
  dial({{std::make_shared<const Credentials>(own)}, wanted.public_key()}, services);
  size_t turns = 0;
  while (step_server()) ++turns;
  EXPECT_EQ(turns, 8U) << "of four keys each";
  run_for(0s);
  ASSERT_TRUE(server_->wants_target());
  EXPECT_EQ(server_->link()->parties().service, "db");
  EXPECT_EQ(server_->link()->parties().key, keys.back().id());
  EXPECT_EQ(server_->link()->timeouts().heartbeat_seconds, 7);
}

TEST_F(Spares, OneOutlastsTheIdleTimeoutAndThenCarriesData) {
  Terms impatient = terms();
  impatient.timeouts.idle = 2s;
  keep_spare(impatient, impatient);
  run_for(1h);
  ASSERT_TRUE(client_->is_spare() && server_->is_spare());
  send(at_client_, as_bytes("request"));
  client_->open(at_client_.near, {}, now_);
  run_for(0s);
  server_->answer(at_server_.near, now_);
  expect_clean_end();
  EXPECT_EQ(received(at_server_), "request");
}

TEST_F(Spares, InReverseTheEndThatAcceptedOpens) {
  keep_spare(reversed(), reversed());
  send(at_server_, as_bytes("request"));
  send(at_client_, as_bytes("reply"));
  server_->open(at_server_.near, {Origin::Family::kIpv4, {192, 0, 2, 1}}, now_);
  run_for(0s);
  ASSERT_TRUE(client_->wants_target());
  EXPECT_EQ(client_->origin().bytes[0], 192);
  client_->answer(at_client_.near, now_);
  expect_clean_end();
  EXPECT_EQ(received(at_client_), "request");
  EXPECT_EQ(received(at_server_), "reply");
}

TEST_F(Spares, SilenceIsTwoHeartbeatsAndFiveSeconds) {
  Terms patient = terms();
  patient.timeouts.peer = 1h;
  keep_spare(patient, patient);
  wire_is_down_ = true;
  run_for(35s - 1ms);
  EXPECT_TRUE(client_->is_spare() && server_->is_spare());
  run_for(1ms);
  EXPECT_EQ(client_->outcome().cause, Cause::kSilence);
  EXPECT_EQ(server_->outcome().cause, Cause::kSilence);
}

TEST_F(Spares, TheHandshakesDeadlineCoversTheAnswer) {
  dial({.terms = terms(), .spare = true}, one_service(terms()));
  run_for(10s - 1ms);
  EXPECT_TRUE(server_->asks_standby());
  run_for(1ms);
  EXPECT_EQ(client_->outcome().cause, Cause::kHandshakeTimeout);
}

TEST_F(Spares, OneThatHasOpenedCannotBeRetired) {
  keep_spare(terms(), terms());
  client_->open(at_client_.near, {}, now_);
  client_->abort(AbortReason::kRetired, now_);
  run_for(0s);
  server_->answer(at_server_.near, now_);
  server_->abort(AbortReason::kRetired, now_);
  expect_clean_end();
}

TEST_F(Timers, ThePeerTimeoutReplacesFourHeartbeats) {
  Terms patient = terms();
  patient.timeouts.peer = kDefaultPeerTimeout;
  call(patient, patient);
  server_->answer(at_server_.near, now_);
  run_for(15s - 1ms);
  wire_is_down_ = true;
  run_for(2 * 60s);
  wire_is_down_ = false;
  run_for(0s);
  ASSERT_FALSE(client_->has_failed() || server_->has_failed());
  wire_is_down_ = true;
  run_for(kDefaultPeerTimeout);
  EXPECT_EQ(describe(client_->outcome()), "the peer fell silent: nothing came for 150 s");
}

TEST_F(Timers, AStoppedServerReadsEachStepOfAHandshakeBeforeItJudges) {
  Terms patient = terms();
  patient.timeouts.handshake = 24h;
  client_->open(at_client_.near, {}, now_);
  dial({patient}, one_service(terms()));
  wire_->forth.arrive();
  server_->advance({}, now_ += 1min);
  ASSERT_FALSE(server_->has_failed());
  step_client();
  wire_->forth.arrive();
  server_->advance({}, now_ += 1min);
  EXPECT_TRUE(server_->wants_target() && !server_->has_failed());
}

TEST_F(Timers, AStoppedEndReadsBothStreamsBeforeItFindsThemIdle) {
  Terms impatient = terms();
  impatient.timeouts.idle = 2s;
  call(impatient, impatient);
  server_->answer(at_server_.near, now_);
  run_for(0s);
  send(at_client_, as_bytes("x"));
  at_client_.back.arrive();
  client_->advance({}, now_ += 5s);
  wire_->forth.arrive();
  server_->advance({}, now_);
  EXPECT_FALSE(client_->has_failed() || server_->has_failed());
  EXPECT_EQ(received(at_server_), "x");
}

}  // namespace
}  // namespace gcmcrypt::tunnel
