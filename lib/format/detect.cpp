#include "format/detect.h"

#include "base/markers.h"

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

Format detect(ByteView start) {
  const std::string_view text = as_text(start);
  const auto has_within = [&](size_t size, std::string_view part) {
    return text.substr(0, size).find(part) != std::string_view::npos;
  };
  const auto has = [&](std::string_view part) { return has_within(text.size(), part); };

  if (text.empty()) return Format::kEmpty;
  if (kMagic.starts_with(text.substr(0, kMagic.size()))) return Format::kBinary;
  if (text.starts_with(kArmorBegin)) return Format::kArmor;
  if (text.starts_with("age-encryption.org/") || has("-----BEGIN AGE ENCRYPTED FILE-----"))
    return Format::kAge;
  if (is_openpgp(start) || has("-----BEGIN PGP MESSAGE-----")) return Format::kOpenPgp;
  if (text.starts_with("Salted__") || text.starts_with("U2FsdGVkX1")) return Format::kOpenssl;
  if (has_within(12, "G\0C\0M\0\r"sv)) return Format::kReencoded;
  if (has_within(12, "GCM\r") || has_within(12, "GCM\n")) return Format::kTextMode;
  if (has("iUdDTQ0KGgo")) return Format::kBareBase64;
  return Format::kUnknown;
}

Error not_our_format(Format format, const std::string& name) {
  const auto damaged = [&](const char* cause, const auto& remedy) {
    return Error(Failure::kDamaged, name + ": " + cause, remedy);
  };
  switch (format) {
    case Format::kEmpty:
      return damaged("it is empty, so not a gcmcrypt file", std::string());
    case Format::kAge:
      return damaged("this looks like an age file, not a gcmcrypt file", Reason::kAgeFile);
    case Format::kOpenPgp:
      return damaged("this looks like a gpg (OpenPGP) file, not a gcmcrypt file",
                     std::string("open it with `gpg --decrypt`"));
    case Format::kOpenssl:
      return damaged("this looks like an `openssl enc` file, not a gcmcrypt file", Reason::kOpensslFile);
    case Format::kReencoded:
      return damaged("this is a gcmcrypt file that was re-encoded as UTF-16, as PowerShell's > does",
                     Reason::kReencodedFile);
    case Format::kTextMode:
      return damaged("this is a gcmcrypt file whose first bytes were changed, as by a text-mode transfer",
                     Reason::kTextModeTransfer);
    case Format::kBareBase64:
      return damaged("this is a gcmcrypt file in base64, but its BEGIN line is missing or damaged",
                     "put " + std::string(kArmorBegin) + " on the line before it");
    default:
      return damaged("not a gcmcrypt file: it has no magic number, and no armor in its first 64 KiB",
                     std::string());
  }
}

}  // namespace gcmcrypt::format
