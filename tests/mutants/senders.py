"""Each way to be refused with exit 5, and what else the newer slots rest on."""

from . import Mutant, pytest


def refusal(name: str, old: str, new: str) -> Mutant:
    return Mutant(f"sender-{name}", old, new, pytest("interop/test_senders", name.replace("-", "_")))


MUTANTS = [
    refusal("no-sender", "if (!admits_unsigned && header.find(", "if (false && header.find("),
    refusal("gets-no-proof", "  if (!sent) {", "  if (!sent) return;\n  if (false) {"),
    refusal("unlisted-sender", "!senders_.contains(sent->sender)", "false"),
    refusal("a-day-ahead", "sent > now + kMaxSecondsAhead", "sent > now + 2 * kMaxSecondsAhead"),
    refusal("too-old", "if (max_age && sent < now", "if (false && max_age && sent < now"),
    refusal("untrusted-reader", "if (!trusts_all_readers)", "if (false)"),
    refusal("hidden-reader", "if (reader.is_listed && trusts(", "if (!reader.is_listed || trusts("),
    refusal(
        "bare-plugin-name",
        "is_bare_plugin_name(reader)) return false;",
        "is_bare_plugin_name(reader)) return true;",
    ),
    refusal("list-that-does-not-open", "throw Error(Failure::kSender, error.what());", "return {};"),
    refusal(
        "slot-that-does-not-open",
        "if (!SlotKey(SlotType::kSender, file_key, {}).open(sender_slot, content, header))",
        "if (!SlotKey(SlotType::kSender, file_key, {}).open(sender_slot, content, header) && false)",
    ),
    refusal("wrong-proof", "if (!agreed ||", "if (!agreed &&"),
    refusal(
        "low-order",
        "agreed = reader.agree(claim.sender);",
        "agreed = std::optional(reader.agree(claim.sender).value_or(Secret<32>()));",
    ),
    Mutant(
        "hidden-files-share-an-encapsulation",
        "hide_recipients ? Encapsulation::kFresh : Encapsulation::kShared",
        "Encapsulation::kShared",
        pytest("interop/test_key_kinds", "one_encapsulation"),
    ),
    Mutant(
        "reader-slots-share-a-key",
        "big_endian(static_cast<uint16_t>(index))",
        "big_endian(static_cast<uint16_t>(index * 0))",
        pytest("interop/test_key_kinds", "python_reads"),
    ),
    Mutant(
        "plugin-secret",
        "fill_random(wrapped.secret);",
        "",
        "unit_file --gtest_filter=Plugin*",
    ),
]
