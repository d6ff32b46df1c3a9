// A plugin for qemu-aarch64 7 and 8 that prints, as JSON on standard error, how many instructions
// the program executed, and how many of them were loads or stores, and vector multiply-adds.
#include <algorithm>
#include <array>
#include <atomic>
#include <cinttypes>
#include <cstdio>
#include <cstring>

// Debian has no package with QEMU's header.
extern "C" {
struct qemu_plugin_tb;
struct qemu_plugin_insn;
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, void (*)(uint64_t, qemu_plugin_tb*));
void qemu_plugin_register_vcpu_tb_exec_cb(qemu_plugin_tb*, void (*)(unsigned, void*), int flags,
                                          void* context);
void qemu_plugin_register_atexit_cb(uint64_t plugin, void (*)(uint64_t, void*), void* context);
size_t qemu_plugin_tb_n_insns(const qemu_plugin_tb*);
qemu_plugin_insn* qemu_plugin_tb_get_insn(const qemu_plugin_tb*, size_t index);
const void* qemu_plugin_insn_data(const qemu_plugin_insn*);
}

namespace {

struct Encoding {
  bool matches(uint32_t word) const { return (word & mask) == bits; }

  uint32_t mask;
  uint32_t bits;
};

// From the A64 encoding index. Prefetches are in the group of loads and stores.
constexpr Encoding kLoadOrStore{1U << 27 | 1U << 25, 1U << 27};
constexpr std::array<Encoding, 4> kFmla{{
    {0xBFA0FC00, 0x0E20CC00},  // By vector.
    {0xBF80F400, 0x0F801000},  // By element.
    {0xBFE0FC00, 0x0E400C00},  // The same two in half precision.
    {0xBFC0F400, 0x0F001000},
}};

// One for each translated block. They are listed for the report, and last as long as the process.
struct Block {
  uint64_t instructions = 0;
  uint64_t loads_and_stores = 0;
  uint64_t fmla = 0;
  std::atomic<uint64_t> executions = 0;
  Block* previous = nullptr;
};

std::atomic<Block*> newest = nullptr;

void count_execution(unsigned /*core*/, void* block) {
  static_cast<Block*>(block)->executions.fetch_add(1, std::memory_order_relaxed);
}

void survey_block(uint64_t /*plugin*/, qemu_plugin_tb* code) {
  auto* block = new Block{.instructions = qemu_plugin_tb_n_insns(code)};
  for (size_t i = 0; i < block->instructions; ++i) {
    uint32_t word = 0;
    std::memcpy(&word, qemu_plugin_insn_data(qemu_plugin_tb_get_insn(code, i)), sizeof word);
    block->loads_and_stores += kLoadOrStore.matches(word);
    block->fmla += std::ranges::any_of(kFmla, [&](Encoding form) { return form.matches(word); });
  }
  block->previous = newest.exchange(block);
  constexpr int kTouchesNoRegisters = 0;
  qemu_plugin_register_vcpu_tb_exec_cb(code, count_execution, kTouchesNoRegisters, block);
}

uint64_t total(uint64_t Block::*kind) {
  uint64_t sum = 0;
  for (const Block* block = newest; block != nullptr; block = block->previous) {
    sum += block->*kind * block->executions;
  }
  return sum;
}

void report(uint64_t /*plugin*/, void* /*context*/) {
  std::fprintf(stderr,
               "{\"instructions\": %" PRIu64 ", \"loads_and_stores\": %" PRIu64
               ", \"fmla\": %" PRIu64 "}\n",
               total(&Block::instructions), total(&Block::loads_and_stores), total(&Block::fmla));
}

}  // namespace

extern "C" {
int qemu_plugin_version = 1;

int qemu_plugin_install(uint64_t plugin, const void* /*qemu*/, int /*count*/, char** /*options*/) {
  qemu_plugin_register_vcpu_tb_trans_cb(plugin, survey_block);
  qemu_plugin_register_atexit_cb(plugin, report, nullptr);
  return 0;
}
}
