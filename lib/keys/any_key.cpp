#include "keys/any_key.h"

#include <algorithm>

#include "base/random.h"

namespace gcmcrypt::keys {

AnyKey AnyKey::generate(const KeyKind& kind) {
  const auto spelling = std::ranges::find_if(
      kind.spellings, [](const Spelling& each) { return each.secrecy != Secrecy::kPublic; });
  SecretBytes bytes(spelling->size);
  fill_random(bytes);
  return {kind, spelling->secrecy, bytes};
}

AnyKey AnyKey::public_half() const {
  if (secrecy_ != Secrecy::kSecret) return *this;
  return {*kind_, Secrecy::kPublic, kind_->public_half(bytes_)};
}

std::optional<PublicKey> AnyKey::x25519_public() const {
  if (kind_->x25519_public == nullptr) return std::nullopt;
  return is_public() ? kind_->x25519_public(bytes_) : kind_->x25519_secret(bytes_).public_key();
}

std::optional<SecretKey> AnyKey::x25519_secret() const {
  if (kind_->x25519_secret == nullptr || is_public()) return std::nullopt;
  return kind_->x25519_secret(bytes_);
}

bool AnyKey::operator==(const AnyKey& other) const {
  return kind_ == other.kind_ && secrecy_ == other.secrecy_ && equal_in_constant_time(bytes_, other.bytes_);
}

bool AnyKey::operator<(const AnyKey& other) const {
  if (kind_ != other.kind_) return kind_->name < other.kind_->name;
  if (secrecy_ != other.secrecy_) return secrecy_ < other.secrecy_;
  if (bytes_.size() != other.bytes_.size()) return bytes_.size() < other.bytes_.size();
  if (is_public()) return as_text(bytes_) < as_text(other.bytes_);
  // Subtracts one from the other without a branch: a final borrow means less.
  uint32_t borrow = 0;
  for (size_t i = 0; i < bytes_.size(); ++i) borrow = (uint32_t{bytes_[i]} - other.bytes_[i] - borrow) >> 31;
  return borrow != 0;
}

}  // namespace gcmcrypt::keys
