// Decodes and runs arbitrary instruction words.
#include "tests/fuzz/words.h"

#include "isa/access.h"
#include "isa/decode.h"
#include "isa/disassembler.h"
#include "isa/gang.h"
#include "isa/lane_moves.h"
#include "support/alloc.h"
#include "support/hash.h"

#include <stdlib.h>

// A wave whose memory gives a hash of each address, and which keeps a hash of all that it was asked.
struct probe {
  struct wave wave;
  u64 requests;
  u32 fresh_sgpr[SGPR_SLOTS], *fresh_vgpr;
  size_t vgpr_bytes;
};

static enum step answer(struct wave *wave, struct access *access) {
  struct probe *probe = CONTAINER_OF(wave, struct probe, wave);
  EACH_BIT (lane, access->lanes)
    for (size_t dword = 0; dword * 4 < access->bytes; dword++) {
      size_t at = dword * access->stride + lane;
      u64 used = low_bits(8 * MIN(access->bytes, 4)), place = access->base + access->offset[lane] + 4 * dword;
      u64 given = (access->data ? access->data[at] & used : 0) | (access->second ? (u64)access->second[at] << 32 : 0);
      probe->requests += hash_pair(place, given);
      if (access->result) access->result[at] = (u32)(hash_mix(place) & used);
    }
  return STEP_NEXT;
}

static void probe_init(struct probe *probe, const struct isa_config *config, u64 seed) {
  *probe = (struct probe){.wave = {.lanes = config->lanes, .vgprs = config->allocated_vgprs, .access = answer}};
  probe->wave.all_lanes = low_bits(config->lanes);
  probe->vgpr_bytes = sizeof(u32) * config->lanes * config->allocated_vgprs;
  probe->wave.vgpr = aligned_alloc(64, probe->vgpr_bytes);
  probe->fresh_vgpr = allocate(probe->vgpr_bytes);
  // Small numbers too, or no descriptor would describe anything.
  for (u32 i = 0; i < SGPR_SCC; i++) probe->fresh_sgpr[i] = (u32)hash_pair(seed, i) >> (i % 3 ? 0 : 12);
  probe->fresh_sgpr[SGPR_SCC] = seed % 2;
  memcpy(&probe->fresh_sgpr[SGPR_EXEC], &probe->wave.all_lanes, sizeof(u64));
  for (size_t i = 0; i < probe->vgpr_bytes / sizeof(u32); i++) probe->fresh_vgpr[i] = (u32)hash_mix(seed << 32 | i);
  memcpy(probe->wave.vgpr, probe->fresh_vgpr, probe->vgpr_bytes);
}

// The operands of both halves, and the implicit ones.
struct uses {
  struct operand operand[2 * MAX_OPERANDS + 8];
  u32 count;
};

static struct uses uses_of(const struct insn *insn, u32 lanes) {
  const u16 implicit[][2] = {{SGPR_SCC, 1}, {SGPR_VCC, lanes / 32}, {SGPR_EXEC, 2}, {SGPR_M0, 1}};
  struct uses uses = {0};
  for (const struct insn *half = insn; half; half = half->second) {
    for (u32 i = 0; i < half->operand_count; i++)
      if (half->operand[i].kind >= OPERAND_SCALAR) uses.operand[uses.count++] = half->operand[i];
    EACH_BIT (bit, half->implicit_reads | half->implicit_writes)
      uses.operand[uses.count++] = (struct operand){.kind = OPERAND_SCALAR,
                                                    .count = (u8)implicit[bit][1],
                                                    .reg = implicit[bit][0],
                                                    .read = half->implicit_reads >> bit & 1,
                                                    .written = half->implicit_writes >> bit & 1};
  }
  return uses;
}

static u32 *place_in(struct probe *probe, const struct operand *operand, bool fresh) {
  if (operand->kind == OPERAND_SCALAR) return (fresh ? probe->fresh_sgpr : probe->wave.sgpr) + operand->reg;
  return (fresh ? probe->fresh_vgpr : probe->wave.vgpr) + (size_t)operand->reg * probe->wave.lanes;
}

static size_t bytes_of(const struct operand *operand, u32 lanes) {
  return sizeof(u32) * operand->count * (operand->kind == OPERAND_VECTOR ? lanes : 1);
}

// Whether some of a result may be left as it was, with every lane active.
static bool is_merged(const struct insn *insn, const struct operand *operand) {
  bool ends_in_a_half = operand->low_half || operand->high_half || strstr(insn->mnemonic, "d16_format_xyz");
  return ends_in_a_half || insn->flags & (INSN_DPP | INSN_ALL_LANES) || strstr(insn->mnemonic, "_load_block");
}

// The two waves agree on what the instruction reads, and on nothing else.
static const char *fault_of(const struct insn *insn, struct probe probes[2]) {
  u32 lanes = probes->wave.lanes;
  struct uses uses = uses_of(insn, lanes);
  const struct operand *end = uses.operand + uses.count;
  for (struct probe *probe = probes; probe < probes + 2; probe++) {
    memcpy(probe->wave.sgpr, probe->fresh_sgpr, sizeof probe->fresh_sgpr);
    probe->wave.mode = 0xf0 | insn->address / 4 % 16;
    probe->requests = 0;
  }
  for (const struct operand *use = uses.operand; use < end; use++)
    if (use->read || is_merged(insn, use))
      memcpy(place_in(&probes[1], use, false), place_in(probes, use, false), bytes_of(use, lanes));
  enum step step = insn->run(&probes[0].wave, insn);
  bool differs = step != insn->run(&probes[1].wave, insn) || probes[0].requests != probes[1].requests;
  for (const struct operand *use = uses.operand; use < end && step < STEP_BARRIER; use++)
    if (use->written && use->reg != SGPR_SINK)
      differs |= memcmp(place_in(&probes[1], use, false), place_in(probes, use, false), bytes_of(use, lanes)) != 0;
  for (const struct operand *use = uses.operand; use < end; use++)
    for (struct probe *probe = probes + !use->written; probe < probes + 2; probe++)
      memcpy(place_in(probe, use, false), place_in(probe, use, true), bytes_of(use, lanes));
  if (memcmp(probes->wave.sgpr, probes->fresh_sgpr, SGPR_REAL * sizeof(u32)) != 0 ||
      memcmp(probes->wave.vgpr, probes->fresh_vgpr, probes->vgpr_bytes) != 0)
    return "changes a register that is not marked as written";
  return differs ? "depends on a register that is not marked as read" : NULL;
}

static u64 state_after(const struct insn *insn, struct probe probes[2], bool as_gang) {
  struct uses uses = uses_of(insn, probes->wave.lanes);
  struct gang gang = {2, 3, {&probes[0].wave, &probes[1].wave}, {probes[0].wave.vgpr, probes[1].wave.vgpr}};
  for (u64 i = 0; i < 2; i++) {
    u64 choice = hash_pair(insn->address, i);
    memcpy(probes[i].wave.sgpr, probes[i].fresh_sgpr, sizeof probes->fresh_sgpr);
    if (choice % 2)
      set_lane_mask(&probes[i].wave, SGPR_EXEC, choice % 8 == 1 ? 0 : hash_mix(choice) >> choice / 8 % 64);
    probes[i].wave.mode = choice / 512 % 4 ? 0xf0 : choice >> 56;
    probes[i].wave.progress = (struct progress){splat(70), splat(3)};
  }
  enum step together = as_gang ? insn->run_gang(&gang, insn) : STEP_APART;
  u64 hash = 0;
  for (struct probe *probe = probes; probe < probes + 2; probe++) {
    hash = hash_pair(hash, together == STEP_APART ? insn->run(&probe->wave, insn) : together);
    hash = fnv1a_more(hash, probe->wave.sgpr, SGPR_REAL * sizeof(u32));
    hash = fnv1a_more(hash, &probe->wave.progress, sizeof probe->wave.progress);
    for (const struct operand *use = uses.operand; use < uses.operand + uses.count; use++)
      if (use->written) hash = fnv1a_more(hash, place_in(probe, use, false), bytes_of(use, probe->wave.lanes));
    for (const struct operand *use = uses.operand; use < uses.operand + uses.count; use++)
      memcpy(place_in(probe, use, false), place_in(probe, use, true), bytes_of(use, probe->wave.lanes));
  }
  return hash;
}

// With M0 choosing registers nothing is promised but that they exist.
static void run_relative(const struct insn *insn, struct probe *probe) {
  memcpy(probe->wave.sgpr, probe->fresh_sgpr, sizeof probe->fresh_sgpr);
  probe->wave.sgpr[SGPR_M0] = (u32)hash_mix(insn->address) >> insn->address / 4 % 32;
  insn->run(&probe->wave, insn);
  memcpy(probe->wave.vgpr, probe->fresh_vgpr, probe->vgpr_bytes);
}

bool check_words(const struct target *target, u32 lanes, const u32 *words, size_t count, struct word_counts *counts,
                 struct error *error) {
  u16 vgprs = target->has_agprs ? 512 : 256;
  struct isa_config config = {target, &target->memory, (u8)lanes, vgprs - 256,         vgprs,
                              vgprs,  SGPR_VCC,        SGPR_VCC,  .sums = target->sums};
  struct code_object object = {.text = (const u8 *)words, .text_size = 4 * count};
  struct disassembler *disassembler = disassembler_create(&object, target->name, lanes);
  const struct op_table *ops = op_table_of(target);
  struct arena arena = {0};
  struct program program = {.lock = PTHREAD_MUTEX_INITIALIZER,
                            .moves = host_lane_moves()}; // which keeps the address patterns
  struct probe probes[2];
  for (u64 i = 0; i < 2; i++) probe_init(&probes[i], &config, i);
  bool ok = true;
  const struct disassembly *code;
  for (u64 address = 0; ok && address < 4 * count && (code = disassemble(disassembler, address));
       address += code->size) {
    struct insn insn;
    decode_insn(&(struct decoder){&config, ops, &arena}, code, address, &(struct static_mode){0}, &insn);
    insn.program = &program;
    *(insn.problem ? &counts->refused : &counts->ran) += 1;
    if (insn.problem || !insn.run) continue;
    // One whose registers do not all exist is cancelled, or reads others.
    bool is_unpromised = insn.flags & INSN_RELATIVE || insn.overflow.count;
    if (is_unpromised) run_relative(&insn, probes);
    const char *fault = is_unpromised ? NULL : fault_of(&insn, probes);
    if (!is_unpromised && insn.run_gang && state_after(&insn, probes, true) != state_after(&insn, probes, false))
      fault = "does something else for a gang";
    if (fault) ok = fail(error, "%s, wave%u: %s %s", target->name, lanes, insn.text, fault);
  }
  for (u32 i = 0; i < 2; i++) {
    free(probes[i].wave.vgpr);
    free(probes[i].fresh_vgpr);
  }
  arena_free(&arena);
  arena_free(&program.arena);
  map_free(&program.patterns);
  disassembler_destroy(disassembler);
  return ok;
}
