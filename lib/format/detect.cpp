#include "format/detect.h"

namespace gcmcrypt::format {
namespace {

using namespace std::string_view_literals;

// An encrypted session key packet (RFC 9580): tag 1 or 3 in either header form, a length, a version.
bool is_openpgp(ByteView start) {
  if (start.size() < 4) return false;
  const bool modern = start[0] == 0xc1 || start[0] == 0xc3;
  if (!modern && (start[0] & 0xf6) != 0x84) return false;
  const bool long_length = modern ? start[1] >= 192 : (start[0] & 1) != 0;
  const uint8_t version = start[long_length ? 3 : 2];
  return version >= 3 && version <= 6;
}

}  // namespace

Error not_our_format(const io::Source& input, ByteView start) {
  const std::string_view text = as_text(start);
  const auto has_within = [&](size_t size, std::string_view part) {
    return text.substr(0, size).find(part) != std::string_view::npos;
  };
  const auto has = [&](std::string_view part) { return has_within(text.size(), part); };

  if (text.empty()) return input.damaged("it is empty, so not a gcmcrypt file");
  if (text.starts_with("age-encryption.org/") || has("-----BEGIN AGE ENCRYPTED FILE-----")) {
    return input.damaged("this looks like an age file, not a gcmcrypt file", "open it with `age --decrypt`");
  }
  if (is_openpgp(start) || has("-----BEGIN PGP MESSAGE-----")) {
    return input.damaged("this looks like a gpg (OpenPGP) file, not a gcmcrypt file",
                         "open it with `gpg --decrypt`");
  }
  if (text.starts_with("Salted__") || text.starts_with("U2FsdGVkX1")) {
    return input.damaged("this looks like an `openssl enc` file, not a gcmcrypt file",
                         "open it with `gcmcrypt cbc decrypt`");
  }
  if (has_within(12, "G\0C\0M\0\r"sv)) {
    return input.damaged("this is a gcmcrypt file that was re-encoded as UTF-16, as PowerShell's > does",
                         "it cannot be repaired: write it again with -o, or use --armor");
  }
  if (has_within(12, "GCM\r") || has_within(12, "GCM\n")) {
    return input.damaged("this is a gcmcrypt file whose first bytes were changed, as by a text-mode transfer",
                         "copy the original again in binary mode, or send it with --armor");
  }
  if (has("iUdDTQ0KGgo")) {
    return input.damaged("this is a gcmcrypt file in base64, but its BEGIN line is missing or damaged",
                         "put -----BEGIN GCMCRYPT FILE----- on the line before it");
  }
  return input.damaged("not a gcmcrypt file: it has no magic number, and no armor in its first 64 KiB");
}

}  // namespace gcmcrypt::format
