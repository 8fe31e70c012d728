// A stop costs as much as 50,000 instructions, so the children stop only where they could part: after each
// branch, and before an access whose address was computed since the last stop.
#include "lockstep.h"

#include <Zydis/Zydis.h>
#include <cpuid.h>
#include <dlfcn.h>
#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <span>
#include <sstream>
#include <system_error>
#include <unordered_map>
#include <vector>

namespace gcmcrypt::test {
namespace {

using Registers = std::vector<ZydisRegister>;

// The children are forks, so their code is also ours.
const void* code_at(uint64_t address) {
  return reinterpret_cast<const void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

bool is_mask(ZydisRegister name) { return ZydisRegisterGetClass(name) == ZYDIS_REGCLASS_MASK; }

struct Instruction {
  explicit Instruction(uint64_t address) : at(address) {
    ZydisDisassembledInstruction decoded;
    if (!ZYAN_SUCCESS(ZydisDisassembleIntel(ZYDIS_MACHINE_MODE_LONG_64, at, code_at(at),
                                            ZYDIS_MAX_INSTRUCTION_LENGTH, &decoded))) {
      throw std::runtime_error("cannot decode " + describe());
    }
    const ZydisDecodedInstruction& info = decoded.info;
    text = decoded.text;
    next = at + info.length;
    branches = info.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE || info.mnemonic == ZYDIS_MNEMONIC_SYSCALL;
    if (branches && decoded.operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE && info.raw.imm[0].is_relative)
      target = next + decoded.operands[0].imm.value.u;
    if (info.mnemonic == ZYDIS_MNEMONIC_NOP) return;
    for (const auto& operand : std::span(decoded.operands, info.operand_count)) add(info, operand);
  }

  // With the offset that objdump and addr2line take.
  std::string describe() const {
    Dl_info file{};
    if (dladdr(code_at(at), &file) == 0) return '"' + text + '"';
    std::ostringstream out;
    out << '"' << text << "\" at " << file.dli_fname << "+0x" << std::hex
        << at - reinterpret_cast<uintptr_t>(file.dli_fbase);
    return out.str();
  }

  uint64_t at, next;
  bool branches;
  uint64_t target = 0;   // of a direct branch
  Registers addressing;  // all that decide which bytes it touches
  Registers written;
  std::string text;

 private:
  void add(const ZydisDecodedInstruction& info, const ZydisDecodedOperand& operand) {
    if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER &&
        (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0) {
      // A push or a pop moves the stack by a constant.
      if (operand.reg.value != ZYDIS_REGISTER_RSP || operand.visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN ||
          info.mnemonic == ZYDIS_MNEMONIC_LEAVE) {
        add(written, operand.reg.value);
      }
    }
    if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY || operand.mem.type == ZYDIS_MEMOP_TYPE_AGEN) return;
    if (operand.mem.type == ZYDIS_MEMOP_TYPE_VSIB || text.find("maskmov") != std::string::npos ||
        (info.attributes & (ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE)) != 0) {
      throw std::runtime_error("a vector or the data chooses the addresses of " + describe());
    }
    for (const ZydisRegister name : {operand.mem.base, operand.mem.index, info.avx.mask.reg})
      add(addressing, name);
    if ((info.attributes & ZYDIS_ATTRIB_HAS_REP) != 0) add(addressing, ZYDIS_REGISTER_RCX);
  }

  // Keeps masks, and general registers under their 64-bit names.
  static void add(Registers& list, ZydisRegister name) {
    const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    if (ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64) list.push_back(whole);
    if (is_mask(name) && name != ZYDIS_REGISTER_K0) list.push_back(name);
  }
};

const Instruction& instruction_at(uint64_t address) {
  static std::unordered_map<uint64_t, Instruction> known;
  return known.try_emplace(address, address).first->second;
}

class Child {
 public:
  // Not inlined, so that both children have the same code and stack.
  [[gnu::noinline]] Child(int number, const std::function<void(int)>& prepare,
                          const std::function<void()>& run)
      : pid_(fork()) {
    if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "fork");
    if (pid_ == 0) be_child(number, prepare, run);
    if (!wait()) throw std::runtime_error("a child ended before it was traced");
    request(PTRACE_SETOPTIONS, 0, PTRACE_O_EXITKILL);
  }
  Child(const Child&) = delete;
  ~Child() {
    if (pid_ > 0 && kill(pid_, SIGKILL) == 0) waitpid(pid_, nullptr, 0);
  }

  uint64_t at() const { return registers_.rip; }

  uint64_t value(ZydisRegister name) const {
    const auto number = static_cast<uint8_t>(ZydisRegisterGetId(name));
    if (is_mask(name)) return mask(number);
    const user_regs_struct& r = registers_;
    return std::array{r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi,
                      r.r8,  r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15}[number];
  }

  // Runs to one of the stops or, if there is none, for one instruction. False once the child has ended.
  bool advance(const std::vector<uint64_t>& stops) {
    for (const uint64_t stop : stops) write_code(stop, stops);
    request(stops.empty() ? PTRACE_SINGLESTEP : PTRACE_CONT, 0, 0);
    if (!wait()) return false;
    if (stops.empty()) return true;
    for (const uint64_t stop : stops) write_code(stop, {});
    request(PTRACE_POKEUSER, offsetof(user_regs_struct, rip), --registers_.rip);
    return true;
  }

 private:
  [[noreturn]] static void be_child(int number, const std::function<void(int)>& prepare,
                                    const std::function<void()>& run) noexcept {
    prepare(number);
    if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0) {
      std::perror("ptrace");
      _exit(1);
    }
    asm volatile("int3" ::: "memory");
    run();
    _exit(0);
  }

  void request(__ptrace_request what, uint64_t address, auto data) const {
    if (ptrace(what, pid_, address, data) != 0)
      throw std::system_error(errno, std::generic_category(), "ptrace");
  }

  bool wait() {
    int status = 0;
    if (waitpid(pid_, &status, 0) < 0) throw std::system_error(errno, std::generic_category(), "waitpid");
    if (!WIFSTOPPED(status)) pid_ = 0;
    if (status == 0) return false;
    if (pid_ == 0 || WSTOPSIG(status) != SIGTRAP) throw std::runtime_error("a child failed");
    request(PTRACE_GETREGS, 0, &registers_);
    return true;
  }

  // Writes the word of code at `address`, with an int3 at each of the stops.
  void write_code(uint64_t address, const std::vector<uint64_t>& stops) const {
    std::array<uint8_t, 8> word;
    std::memcpy(word.data(), code_at(address), word.size());
    for (const uint64_t stop : stops) {
      if (stop - address < word.size()) word[stop - address] = 0xcc;
    }
    request(PTRACE_POKETEXT, address, std::bit_cast<uint64_t>(word));
  }

  uint64_t mask(size_t number) const {
    static const unsigned offset = [] {  // of the masks in an XSAVE area
      unsigned size = 0, start = 0, unused = 0;
      __get_cpuid_count(0xd, 5, &size, &start, &unused, &unused);
      return start;
    }();
    std::vector<uint64_t> state(offset / 8 + 8);
    iovec area{state.data(), 8 * state.size()};
    request(PTRACE_GETREGSET, NT_X86_XSTATE, &area);
    return state[offset / 8 + number];
  }

  pid_t pid_;
  user_regs_struct registers_{};
};

// Straight code whose addresses all follow from the registers at its start.
struct Stretch {
  explicit Stretch(uint64_t start) {
    Registers written;
    for (uint64_t at = start;; at = instructions.back()->next) {
      const Instruction& now = instruction_at(at);
      // No breakpoint can catch a return, an indirect branch, or one into the stretch itself.
      const bool goes_alone = now.branches && (now.target == 0 || (now.target >= start && now.target <= at));
      if (at != start &&
          (goes_alone || std::ranges::find_first_of(now.addressing, written) != now.addressing.end())) {
        stops = {at};
        return;
      }
      instructions.push_back(&now);
      written.insert(written.end(), now.written.begin(), now.written.end());
      if (!now.branches) continue;
      if (!goes_alone) stops = {now.next, now.target};
      return;
    }
  }

  std::vector<const Instruction*> instructions;
  std::vector<uint64_t> stops;
};

}  // namespace

Comparison compare_in_lockstep(const std::function<void(int)>& prepare, const std::function<void()>& run) {
  Child one(0, prepare, run), other(1, prepare, run);
  for (size_t count = 0;;) {
    const Stretch stretch(one.at());
    for (const Instruction* instruction : stretch.instructions) {
      ++count;
      for (const ZydisRegister name : instruction->addressing) {
        if (one.value(name) != other.value(name)) return {count, "the address of " + instruction->describe()};
      }
    }
    const bool goes_on = one.advance(stretch.stops);
    if (other.advance(stretch.stops) != goes_on || one.at() != other.at())
      return {count, "the branch " + stretch.instructions.back()->describe()};
    if (!goes_on) return {count, ""};
  }
}

}  // namespace gcmcrypt::test
