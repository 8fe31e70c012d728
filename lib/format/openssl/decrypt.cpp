#include "format/openssl/decrypt.h"

#include "base/markers.h"
#include "base/text.h"
#include "format/detect.h"
#include "format/openssl/padding.h"
#include "io/base64.h"
#include "io/pipeline.h"
#include "io/text_source.h"

namespace gcmcrypt::format {
namespace {

using cipher::Block;
using cipher::kBlockSize;

constexpr size_t kSmallestPiece = 4 * kKiB;
constexpr size_t kLargestPiece = 256 * kKiB;
constexpr size_t kUnitSize = 16 * kKiB;
static_assert(kMaxExpectedPrefix <= kSmallestPiece);

// A raw key's file has no magic number, so this goes by the alphabet. Binary ciphertext is mistaken for
// base64 less than once in 10^17.
bool looks_like_base64(io::Source& in) {
  constexpr size_t kShortest = 24;  // one block
  constexpr size_t kEnough = 32;
  constexpr std::string_view kOthers = "+/= \t\r\n";
  if (in.starts_with("U2FsdGVk")) return true;
  TextDecoder decoder(in.peek(4));
  const size_t wanted = kByteOrderMark.size() + kEnough * decoder.unit_size();
  const ByteView start = in.peek(wanted);
  std::string_view text = as_text(decoder.update(start.first(std::min(start.size(), wanted))));
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  return text.size() >= kShortest && std::ranges::all_of(text.substr(0, kEnough), [&](char character) {
           return std::isalnum(static_cast<uint8_t>(character)) != 0 ||
                  kOthers.find(character) != kOthers.npos;
         });
}

class Decryptor {
 public:
  Decryptor(io::Source& in, io::Sink& out, const OpensslKeying& keying, const OpensslReading& reading)
      : Decryptor(in, out, keying, reading, keying.read_header(in)) {}
  ~Decryptor() { wipe(chain_); }

  // A block is decrypted only once it is known whether it is the last, so one is always held back.
  void run() {
    const uint64_t stated = std::min<uint64_t>(in_.size().value_or(kLargestPiece), kLargestPiece);
    const size_t piece_size = (stated / kSmallestPiece + (stated < kLargestPiece ? 1 : 0)) * kSmallestPiece;
    SecretBytes storage(piece_size + kBlockSize);
    const MutableBytes buffer = storage;
    size_t held = 0;
    while ((held += in_.read(buffer.subspan(held))) == buffer.size()) {
      const bool is_first = !has_written_;
      // Files in /proc understate their size, so a size that we have already read past is not used.
      const uint64_t size = in_.size().value_or(0);
      const bool has_known_end = is_first && size >= in_.position();
      if (has_known_end) check_end(size);
      write(decrypt(buffer.first(piece_size)));
      held = buffer.size() - piece_size;
      std::ranges::copy(buffer.last(held), buffer.begin());
      if (has_known_end) {
        decrypt_on_threads(in_.position() - held, size - kBlockSize);
        held = 0;
      }
    }
    check_length(in_.position());
    write(without_padding(decrypt(buffer.first(held))));
  }

 private:
  Decryptor(io::Source& in, io::Sink& out, const OpensslKeying& keying, const OpensslReading& reading,
            const OpensslKey& key)
      : key_(key.key()),
        in_(in),
        out_(out),
        keying_(keying),
        reading_(reading),
        start_(in.position()),
        chain_(key.iv()) {}

  MutableBytes decrypt(MutableBytes piece) {
    key_.decrypt(chain_, piece, piece);
    return piece;
  }

  void write(ByteView plaintext) {
    const ByteView prefix = reading_.expected_prefix;
    if (!has_written_ &&
        !equal_in_constant_time(plaintext.first(std::min(plaintext.size(), prefix.size())), prefix)) {
      throw wrong_key("the plaintext does not start with the expected prefix");
    }
    has_written_ = true;
    out_.write(plaintext);
  }

  // Whole units from `start`, up to `limit` at most. Reading then goes on after them.
  void decrypt_on_threads(uint64_t start, uint64_t limit) {
    const uint64_t size = (limit - start) / kUnitSize * kUnitSize;
    const auto make_step = [&] {
      return [&, chain = Block(), next = UINT64_MAX](uint64_t number, ByteView in, MutableBytes out) mutable {
        if (number != next) chain = block_before(start + number * kUnitSize);
        next = number + 1;
        key_.decrypt(chain, in, out);
      };
    };
    io::FunctionSource window(in_.name(), size, [&](uint64_t position, MutableBytes buffer) {
      in_.read_exactly_at(start + position, buffer);
    });
    io::convert(window, out_, {kUnitSize, kUnitSize, make_step}, reading_.threads);
    chain_ = block_before(start + size);
    in_.seek(start + size);
  }

  Block block_before(uint64_t position) const {
    Block block{};
    in_.read_exactly_at(position - kBlockSize, block);
    return block;
  }

  void check_end(uint64_t end) const {
    check_length(end);
    Block chain = block_before(end - kBlockSize);
    Secret<kBlockSize> last;
    key_.decrypt(chain, block_before(end), last);
    without_padding(last);
  }

  void check_length(uint64_t end) const {
    const uint64_t size = end - start_;
    if (size == 0) throw in_.damaged("truncated: it holds no ciphertext");
    if (size % kBlockSize == 0) return;
    const size_t fitting_salt = (keying_.salt_size() + size) % kBlockSize;
    const Reason reason = keying_.salt_size() == 0 || fitting_salt % 8 != 0 ? Reason::kOther
                          : fitting_salt == 8                               ? Reason::kSaltOf8Fits
                                                                            : Reason::kSaltOf16Fits;
    throw Error(Failure::kDamaged,
                in_.name() + ": its ciphertext of " + counted(size, "byte") + " is not whole blocks of 16" +
                    note_on_output(),
                reason,
                "it was cut short, changed by a text-mode transfer, or made with another mode than CBC");
  }

  ByteView without_padding(ByteView plaintext) const {
    const size_t padding = padding_size(plaintext.last<kBlockSize>());
    if (padding == 0) throw wrong_key("bad padding", ", or the file is cut short or damaged");
    return plaintext.first(plaintext.size() - padding);
  }

  Error wrong_key(const std::string& symptom, const char* other_cause = "") const {
    const char* cause =
        keying_.is_raw() ? ": the key or IV is wrong" : ": the passphrase or an option is wrong";
    return {Failure::kWrongKey, in_.name() + ": " + symptom + cause + other_cause + note_on_output(),
            keying_.is_raw() ? Reason::kWrongRawKey : Reason::kWrongDerivation};
  }

  const char* note_on_output() const { return has_written_ ? "; discard any output" : ""; }

  cipher::CbcDecryptionKey key_;
  io::Source& in_;
  io::Sink& out_;
  const OpensslKeying& keying_;
  const OpensslReading& reading_;
  uint64_t start_;
  Block chain_;
  bool has_written_ = false;
};

}  // namespace

void decrypt_openssl(io::Source& in, io::Sink& out, const OpensslKeying& keying,
                     const OpensslReading& reading) {
  const ByteView start = in.peek(kArmorBegin.size());
  if (const Format format = detect(start);
      format == Format::kArmor || (format == Format::kBinary && start.size() >= kMagic.size())) {
    throw Error(Failure::kDamaged, in.name() + ": this is a gcmcrypt file, not an `openssl enc` file",
                Reason::kGcmcryptFile);
  }
  if (!reading.base64 && !looks_like_base64(in)) return Decryptor(in, out, keying, reading).run();
  io::DecodedText text(in);
  io::Base64Source decoded(text.source());
  Decryptor(decoded, out, keying, reading).run();
}

}  // namespace gcmcrypt::format
