// bench_ml_kem LIBSODIUM: times our ML-KEM-768 and that of libsodium 1.0.22 or later, in alternating rounds.
#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <stdexcept>

#include "base/random.h"
#include "keys/pq/ml_kem.h"

namespace gcmcrypt::keys::ml_kem {
namespace {

using Operation = std::function<void()>;

double microseconds(const Operation& operation) {
  constexpr int kCalls = 20;
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < kCalls; ++i) operation();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / kCalls;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

void race(const char* name, const Operation& ours, const Operation& theirs) {
  std::vector<double> our_times, their_times;
  for (int round = 0; round < 201; ++round) {
    our_times.push_back(microseconds(ours));
    their_times.push_back(microseconds(theirs));
  }
  const double our_time = median(our_times), their_time = median(their_times);
  std::printf("%-32s %7.1f %10.1f %7.2f\n", name, our_time, their_time, their_time / our_time);
}

template <class... Arguments>
auto function(void* library, const char* name) {
  void* const address = library != nullptr ? dlsym(library, name) : nullptr;
  if (address == nullptr) throw std::runtime_error(dlerror());
  return reinterpret_cast<int (*)(Arguments...)>(address);
}

void run(const char* path) {
  using In = const uint8_t*;
  using Out = uint8_t*;
  // Its own symbols first, since this program links an older libsodium.
  void* const sodium = dlopen(path, RTLD_NOW | RTLD_DEEPBIND);
  if (function<>(sodium, "sodium_init")() < 0) throw std::runtime_error("libsodium cannot start");
  const auto keypair = function<Out, Out>(sodium, "crypto_kem_mlkem768_keypair");
  const auto enc = function<Out, Out, In>(sodium, "crypto_kem_mlkem768_enc");
  const auto dec = function<Out, In, In>(sodium, "crypto_kem_mlkem768_dec");

  std::array<uint8_t, kPublicKeySize> ek;
  std::array<uint8_t, kExpandedSecretKeySize> dk;
  Encapsulation theirs;
  keypair(ek.data(), dk.data());
  enc(theirs.ciphertext.data(), theirs.secret.data(), ek.data());
  const std::optional<SecretKey> key = SecretKey::parse(dk);
  if (!key || key->decapsulate(theirs.ciphertext) != theirs.secret)
    throw std::runtime_error("the secrets differ");

  const Operation ours[] = {[] {
                              Secret<kSeedSize> seed;
                              fill_random(seed);
                              const SecretKey made(seed);
                            },
                            [&] {
                              if (const auto parsed = PublicKey::parse(ek)) parsed->encapsulate();
                            },
                            [&] { key->decapsulate(theirs.ciphertext); }};
  const Operation peers[] = {[&] { keypair(ek.data(), dk.data()); },
                             [&] { enc(theirs.ciphertext.data(), theirs.secret.data(), ek.data()); },
                             [&] { dec(theirs.secret.data(), theirs.ciphertext.data(), dk.data()); }};
  const auto all = [](const auto& operations) {
    return [&operations] {
      for (const Operation& operation : operations) operation();
    };
  };
  std::printf("%-32s %7s %10s %7s\n", "microseconds", "ours", "libsodium", "ratio");
  race("make a key", ours[0], peers[0]);
  race("check a key, and encapsulate", ours[1], peers[1]);
  race("decapsulate", ours[2], peers[2]);
  race("all three: one tunnel connection", all(ours), all(peers));
}

}  // namespace
}  // namespace gcmcrypt::keys::ml_kem

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("give the path of libsodium.so");
  gcmcrypt::keys::ml_kem::run(argv[1]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench_ml_kem: %s\n", error.what());
  return 2;
}
