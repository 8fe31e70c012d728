#include "support.h"

#include <openssl/asn1.h>
#include <openssl/evp.h>
#include <strings.h>

#include <cstdio>

namespace gcmcrypt::fuzz {
namespace {

struct BrokenPromise {};

bool shows_a_secret_key(std::string_view text) {
  constexpr std::string_view kAlphabet = "qpzry9x8gf2tvdw0s3jn54khce6mua7lQPZRYXGFTVDWSJNKHCEMUAL";
  constexpr size_t kMarkerSize = 12;
  constexpr size_t kTelling = 26;  // half of the key
  for (; text.size() >= kMarkerSize + kTelling; text.remove_prefix(1)) {
    if ((text[0] | 0x20) != 's') continue;
    const bool marked = strncasecmp(text.data(), "SECRET-KEY-1", kMarkerSize) == 0 ||
                        strncasecmp(text.data(), "SHARED-KEY-1", kMarkerSize) == 0;
    if (marked && text.substr(kMarkerSize, kTelling).find_first_not_of(kAlphabet) == text.npos) return true;
  }
  return false;
}

}  // namespace

void require(bool holds, std::string_view promise) {
  if (holds) return;
  std::fprintf(stderr, "Broken promise: %.*s\n", static_cast<int>(promise.size()), promise.data());
  throw BrokenPromise();
}

void require_safe_to_show(std::string_view text) {
  require(!shows_a_secret_key(text), "messages show no secret key");
  for (ByteView rest = as_bytes(text); !rest.empty();) {
    unsigned long code = 0;
    const int size = UTF8_getc(rest.data(), static_cast<int>(rest.size()), &code);
    require(size > 0, "messages are UTF-8");
    const bool is_control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    require(!is_control && (code < 0x2028 || code > 0x202e), "messages hold no control codes");
    rest = rest.subspan(static_cast<size_t>(size));
  }
}

std::optional<Error> failure_of(std::initializer_list<Failure> allowed, const std::function<void()>& action) {
  try {
    action();
    return std::nullopt;
  } catch (const Error& error) {
    require_safe_to_show(error.what());
    require_safe_to_show(error.hint());
    require(*error.what() != 0, "an error says something");
    if (std::ranges::count(allowed, error.failure()) == 0) {
      require(false, std::string("the exit code fits the cause: ") + error.what());
    }
    return error;
  }
}

ByteView sample_data(size_t size) {
  static const Bytes all = [] {
    Bytes bytes(3 * kMiB);
    for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<uint8_t>(i % 251);
    return bytes;
  }();
  return ByteView(all).first(size);
}

std::string to_base64(ByteView bytes) {
  Bytes text((bytes.size() + 2) / 3 * 4 + 1);
  const int size = EVP_EncodeBlock(text.data(), bytes.data(), static_cast<int>(bytes.size()));
  return std::string(as_text(text).substr(0, static_cast<size_t>(size)));
}

Bytes to_utf16(std::string_view text, bool big_endian) {
  Bytes units(2 + 2 * text.size());
  const size_t low = big_endian ? 1 : 0;
  units[low] = 0xff;
  units[1 - low] = 0xfe;
  for (size_t i = 0; i < text.size(); ++i) units[2 + 2 * i + low] = as_bytes(text)[i];
  return units;
}

uint64_t Choices::below(uint64_t limit) {
  size_t size = 0;
  for (uint64_t most = limit - 1; most != 0; most >>= 8) ++size;
  uint64_t value = 0;
  for (const uint8_t byte : up_to(size)) value = value << 8 | byte;
  return value % limit;
}

Bytes Choices::bytes(size_t size) {
  Bytes taken(size);
  std::ranges::copy(up_to(size), taken.begin());
  return taken;
}

ByteView Choices::up_to(size_t size) {
  const ByteView taken = rest_.first(std::min(size, rest_.size()));
  rest_ = rest_.subspan(taken.size());
  return taken;
}

}  // namespace gcmcrypt::fuzz
