// What the checkers are told about an instruction. The scopes and cache effects are those of AMDGPUUsage's tables of
// code sequences, read backwards.
#include "isa/decode.h"
#include "isa/program.h"

#include <criterion/criterion.h>
#include <stdio.h>

struct row {
  const char *target, *text, *wanted;
  u32 words[2]; // where the text is not all that is read
};

typedef void describe_fn(FILE *out, const struct insn *insn);

static void expect_rows(const struct row *rows, size_t count, describe_fn *describe) {
  for (const struct row *row = rows; row < rows + count; row++) {
    const struct target *target = target_named(row->target);
    struct isa_config config = {target,   &target->memory, target->wave_size,   256, 512, 512,
                                SGPR_VCC, SGPR_VCC,        .sums = target->sums};
    struct arena arena = {0};
    const struct op_table *ops = op_table_of(target);
    struct insn insn;
    struct disassembly code = {.text = row->text, .size = 8};
    memcpy(code.words, row->words, sizeof row->words);
    decode_insn(&(struct decoder){&config, ops, &arena}, &code, 0, &(struct static_mode){0}, &insn);
    char got[200] = "";
    FILE *out = fmemopen(got, sizeof got, "w");
    if (insn.problem) fprintf(out, " %s", insn.problem);
    else describe(out, &insn);
    fclose(out);
    cr_expect_str_eq(got + (*got == ' '), row->wanted, "%s on %s:%s", row->text, row->target, got);
    arena_free(&arena);
  }
}

static void list_bits(FILE *out, const char *prefix, u32 bits, const char *const *names) {
  EACH_BIT (bit, bits) fprintf(out, " %s%s", prefix, names[bit]);
}

// `=` marks what is written, and `+` what is read as well.
static void describe_registers(FILE *out, const struct insn *insn) {
  static const char *const implicit[] = {"scc", "vcc", "exec", "m0"};
  for (const struct operand *operand = insn->operand; operand < insn->operand + insn->operand_count; operand++) {
    if (operand->kind < OPERAND_SCALAR || operand->reg == SGPR_ZERO) continue;
    const char *mark = !operand->written ? (operand->read ? "" : "?") : operand->read ? "+" : "=";
    fprintf(out, " %s%c%u", mark, operand->kind == OPERAND_VECTOR ? 'v' : 's', operand->reg);
    if (operand->count > 1) fprintf(out, ":%d", operand->reg + operand->count - 1);
    if (operand->low_half || operand->high_half) fputs(operand->low_half ? ".l" : ".h", out);
  }
  list_bits(out, "", insn->implicit_reads, implicit);
  list_bits(out, "=", insn->implicit_writes, implicit);
}

enum { RETURNS = 1 << 20 }; // in the second word, from GFX12 on

Test(decode, registers_are_marked_as_read_or_written_exactly) {
  static const struct row rows[] = {
      {"gfx942", "s_addc_u32 s0, s1, 0x1234", "=s0 s1 scc =scc", {0}},
      {"gfx942", "s_cmov_b64 s[0:1], vcc", "+s0:1 s106:107 scc", {0}},
      {"gfx942", "s_cmp_eq_u32 m0, ttmp2", "s124 s110 =scc", {0}},
      {"gfx942", "s_and_saveexec_b64 s[2:3], s[4:5]", "=s2:3 s4:5 exec =scc =exec", {0}},
      {"gfx942", "s_cbranch_vccz 3", "vcc", {0}},
      {"gfx942", "s_load_dwordx4 s[8:11], s[0:1], s2 offset:0x10", "=s8:11 s0:1 s2", {0}},
      {"gfx942", "s_atomic_cmpswap s[8:9], s[0:1], 0x0 glc", "s8:9 s0:1 =s8", {0}},
      {"gfx942", "global_load_dwordx2 a[2:3], v1, s[4:5]", "=v258:259 v1 s4:5", {0}},
      {"gfx942", "global_atomic_add v[0:1], v2, off", "v0:1 v2", {0}},
      {"gfx942", "global_atomic_cmpswap v5, v[0:1], v[2:3], off sc0", "=v5 v0:1 v2:3", {0}},
      {"gfx942", "global_load_short_d16_hi v2, v[0:1], off", "=v2 v0:1", {0}},
      {"gfx1100", "global_load_d16_hi_b16 v2, v[0:1], off", "=v2.h v0:1", {0}},
      {"gfx1100", "ds_store_b8_d16_hi v0, v1", "v0 v1.h", {0}},
      {"gfx1100", "scratch_store_b32 off, v3, s33 offset:4", "v3 s33", {0}},
      {"gfx942", "buffer_store_dword v4, v[0:1], s[8:11], s2 idxen offen", "v4 v0:1 s8:11 s2", {0}},
      {"gfx942", "buffer_atomic_add v4, off, s[8:11], 0 sc0", "+v4 s8:11", {0}},
      {"gfx1201", "buffer_atomic_cmpswap_b64 v[4:7], off, s[8:11], null", "v4:7 s8:11 =v4:5", {0, RETURNS}},
      {"gfx942", "buffer_load_dword v4, s[8:11], 0 offen lds", "v4 s8:11 m0", {0}},
      {"gfx950", "global_load_lds_dwordx4 v[0:1], off", "v0:1 m0", {0}},
      {"gfx1250", "global_load_async_to_lds_b32 v3, v1, s[4:5]", "v3 v1 s4:5", {0}},
      {"gfx1250", "cluster_load_b64 v[2:3], v1, s[4:5]", "=v2:3 v1 s4:5 m0", {0}},
      {"gfx1250", "tensor_store_from_lds s[0:3], s[4:11]", "s0:3 s4:11", {0}},
      {"gfx942", "ds_wrxchg2_rtn_b32 v[4:5], v0, v1, v2 offset1:1", "=v4:5 v0 v1 v2", {0}},
      {"gfx942", "ds_bpermute_b32 v4, v0, v1", "=v4 v0 v1", {0}},
      {"gfx942", "ds_append v4", "=v4 m0", {0}},
      {"gfx1250", "s_barrier_signal_isfirst -1", "=scc", {0}},
  };
  expect_rows(rows, COUNT_OF(rows), describe_registers);
}

static void describe_memory(FILE *out, const struct insn *insn) {
  static const char *const scopes[] = {"wave", "group", "cluster", "device", "system"};
  static const char *const queues[] = {"load", "store", "lds", "scalar", "async", "tensor"};
  static const char *const caches[] = {"near", "far", "scalar", "remote"};
  static const char *const traits[] = {"reads", "writes", "returns", "copies", "writes-back"};
  const struct memory_use *use = &insn->memory;
  fputs(scopes[use->scope], out);
  list_bits(out, "#", use->queues, queues);
  list_bits(out, "", use->reads | use->writes << 1 | use->returns << 2 | use->is_copy << 3 | use->writes_back << 4,
            traits);
  list_bits(out, "drops-", use->invalidates, caches);
}

Test(decode, a_vector_operation_reads_its_destination_only_to_keep_or_add_to_it) {
  static const struct row rows[] = {
      {"gfx942", "v_fmac_f32_e32 v0, s1, v2", "+v0 s1 v2", {0}},
      {"gfx942", "v_addc_co_u32_e32 v0, vcc, v1, v2, vcc", "=v0 =s106:107 v1 v2 s106:107", {0}},
      {"gfx942", "v_cmpx_lt_f32_e64 s[2:3], v0, v1", "=s2:3 v0 v1 =exec", {0}},
      {"gfx1100", "v_cmpx_lt_f32_e32 v0, v1", "v0 v1 =exec", {0}},
      {"gfx942", "v_div_scale_f64 v[0:1], vcc, v[2:3], v[2:3], 1.0", "=v0:1 =s106:107 v2:3 v2:3", {0}},
      {"gfx1100", "v_div_fmas_f32 v0, v1, v2, v3", "=v0 v1 v2 v3 vcc", {0}},
      {"gfx942", "v_add_f16_e32 v0, v1, v2", "=v0 v1.l v2.l", {0}},
      {"gfx942", "v_fma_f16 v0, v1, v2, v3 op_sel:[0,1,0,1]", "+v0.h v1.l v2.h v3.l", {0}},
      {"gfx1100", "v_add_f16_e32 v0.l, v1.h, v2.l", "+v0.l v1.h v2.l", {0}},
      {"gfx1100", "v_pk_add_f16 v0, v1, v2 op_sel_hi:[0,1]", "=v0 v1.l v2", {0}},
      {"gfx1100", "v_fma_mixlo_f16 v0, v1, v2, v3 op_sel:[1,0,0] op_sel_hi:[1,1,0]", "+v0.l v1.h v2.l v3", {0}},
      {"gfx942",
       "v_or_b32_sdwa v0, v1, v2 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_2 src1_sel:DWORD",
       "+v0.l v1.h v2",
       {0}},
      {"gfx942", "v_mov_b32_dpp v0, v1 row_shr:1 row_mask:0xf bank_mask:0xf", "+v0 v1", {0}},
      {"gfx942", "v_mov_b32_dpp v0, v1 row_shr:1 row_mask:0xf bank_mask:0xf bound_ctrl:1", "=v0 v1", {0}},
      {"gfx942", "v_writelane_b32 v0, s1, m0", "+v0 s1 s124", {0}},
      {"gfx942", "v_readfirstlane_b32 s0, v1", "=s0 v1 exec", {0}},
      {"gfx950", "v_permlane32_swap_b32_e32 v0, v1", "+v0 +v1", {0}},
      {"gfx1100", "v_movrels_b32_e32 v0, v1", "=v0 v1 m0", {0}},
      {"gfx1100", "v_dual_cndmask_b32 v0, v1, v2 :: v_dual_mov_b32 v3, v4", "=v0 v1 v2 vcc", {0}},
  };
  expect_rows(rows, COUNT_OF(rows), describe_registers);
}

Test(decode, a_memory_instruction_has_its_effective_scope_and_its_queues) {
  static const struct row rows[] = {
      {"gfx942", "global_load_dword v2, v[0:1], off nt", "wave #load reads", {0}},
      {"gfx942", "global_load_dword v2, v[0:1], off sc0", "group #load reads", {0}},
      {"gfx942", "global_store_dword v[0:1], v2, off sc1", "device #load writes", {0}},
      {"gfx942", "flat_store_dword v[0:1], v2 sc0 sc1", "system #load #lds writes", {0}},
      {"gfx942", "global_atomic_add v3, v[0:1], v2, off sc0", "device #load reads writes returns", {0}},
      {"gfx942", "global_atomic_add v[0:1], v2, off sc1", "system #load reads writes", {0}},
      {"gfx942", "buffer_load_dword v4, s[8:11], 0 offen sc1 lds", "device #load reads writes copies", {0}},
      {"gfx942", "buffer_wbl2 sc1", "device #load writes-back", {0}},
      {"gfx942", "buffer_inv sc0", "group #load drops-near", {0}},
      {"gfx942", "buffer_inv sc1", "device #load drops-near drops-far", {0}},
      {"gfx942", "s_load_dword s0, s[0:1], 0x0", "wave #scalar reads", {0}},
      {"gfx942", "s_dcache_inv", "device #scalar drops-scalar", {0}},
      {"gfx1100", "global_load_b32 v2, v[0:1], off glc", "system #load reads", {0}},
      {"gfx1100", "global_load_b32 v2, v[0:1], off slc dlc", "wave #load reads", {0}},
      {"gfx1100", "global_store_b32 v[0:1], v2, off glc slc dlc", "wave #store writes", {0}},
      {"gfx1100", "global_atomic_add_u32 v[0:1], v2, off", "system #store reads writes", {0}},
      {"gfx1100", "global_atomic_add_u32 v3, v[0:1], v2, off glc", "system #load reads writes returns", {0}},
      {"gfx1100", "buffer_gl0_inv", "group drops-near", {0}},
      {"gfx1100", "buffer_gl1_inv", "device drops-far drops-remote", {0}},
      {"gfx1201", "global_load_b32 v2, v[0:1], off th:TH_LOAD_NT scope:SCOPE_SE", "group #load reads", {0}},
      {"gfx1201", "flat_store_b32 v[0:1], v2 scope:SCOPE_SYS", "system #store #lds writes", {0}},
      {"gfx1201", "global_atomic_add_u32 v[0:1], v2, off scope:SCOPE_DEV", "device #store reads writes", {0}},
      {"gfx1201", "global_inv scope:SCOPE_SE", "group #load drops-near", {0}},
      {"gfx1201", "global_inv", "wave #load", {0}},
      {"gfx1201", "ds_add_rtn_u32 v2, v0, v1", "wave #lds reads writes returns", {0}},
      {"gfx1201", "ds_swizzle_b32 v2, v0 offset:swizzle(SWAP,1)", "wave #lds", {0}},
      {"gfx1250", "global_load_b32 v2, v[0:1], off scope:SCOPE_SE", "cluster #load reads", {0}},
      {"gfx1250", "global_wb scope:SCOPE_DEV", "device #store writes-back", {0}},
      {"gfx1250", "global_store_async_from_lds_b32 v[0:1], v2, off", "wave #async reads writes copies", {0}},
      {"gfx1250", "tensor_load_to_lds s[0:3], s[4:11] scope:SCOPE_DEV", "device #tensor reads writes copies", {0}},
  };
  expect_rows(rows, COUNT_OF(rows), describe_memory);
}

static void describe_wait(FILE *out, const struct insn *insn) {
  static const char *const names[] = {"load", "store", "lds", "scalar", "async", "tensor", "export", "address"};
  for (u32 counter = 0; counter < COUNTER_COUNT; counter++)
    if (insn->wait[counter] != NO_WAIT) fprintf(out, " %s=%u", names[counter], insn->wait[counter]);
}

// The words are llvm-mc's.
Test(decode, a_wait_has_the_limits_of_its_encoding) {
  static const struct row rows[] = {
      {"gfx942", "s_waitcnt vmcnt(33) lgkmcnt(2)", "load=33 lds=2", {0xbf8c8271}},
      {"gfx942", "s_waitcnt expcnt(1)", "export=1", {0xbf8ccf1f}},
      {"gfx1100", "s_waitcnt vmcnt(33) lgkmcnt(20)", "load=33 lds=20", {0xbf898547}},
      {"gfx1100", "s_waitcnt_vscnt null, 0x3", "store=3", {0xbc7c0003}},
      {"gfx1100", "s_waitcnt_vscnt s1, 0x3", "a wait whose count is in a register", {0xbc010003}},
      {"gfx1201", "s_wait_storecnt_dscnt 0x102", "store=1 lds=2", {0xbfc90102}},
      {"gfx1201", "s_wait_kmcnt 0x0", "scalar=0", {0xbfc70000}},
      {"gfx1250", "s_wait_tensorcnt 0x4", "tensor=4", {0xbfcb0004}},
  };
  expect_rows(rows, COUNT_OF(rows), describe_wait);
}

Test(decode, what_we_lack_is_refused_with_its_reason) {
  static const struct row rows[] = {
      {"gfx1100", "image_load v0, v1, s[0:7] dmask:0x1 dim:SQ_RSRC_IMG_1D", "it is not modelled", {0}},
      {"gfx1100", "ds_add_u32 v0, v1 gds", "\"gds\" is not modelled here", {0}},
      {"gfx1100", "buffer_load_b32 v[0:1], off, s[0:3], 0 tfe", "\"tfe\" is not modelled here", {0}},
      {"gfx942", "s_mov_b32 s0, src_pops_exiting_wave_id", "\"src_pops_exiting_wave_id\" is not modelled here", {0}},
      {"gfx942", "s_mov_b32 1, 2, 3, 4, 5, 6, 7, 8, 9", "its text has too many parts", {0}},
  };
  expect_rows(rows, COUNT_OF(rows), describe_registers);
}

// The blocks that control flow reaches in some words: for each, its address and its last instruction.
static void expect_blocks(const char *target, const u32 *words, size_t count, const char *wanted) {
  struct code_object object = {.target = target, .text = (const u8 *)words, .text_size = 4 * count};
  struct kernel kernel = {.object = &object};
  struct error error;
  struct program *program = program_create(&object, &kernel, UNLIMITED_REGISTERS, NULL, &error);
  cr_assert_not_null(program);
  char got[400] = "";
  FILE *out = fmemopen(got, sizeof got, "w");
  VEC_EACH (block, &program->blocks) fprintf(out, "%u: %s; ", (u32)(*block)->insns->address, block_last(*block)->text);
  fclose(out);
  cr_expect_str_eq(got, wanted, "%s: %s", target, got);
  program_destroy(program);
}

#define WORDS(...) (const u32[]){__VA_ARGS__}, sizeof((const u32[]){__VA_ARGS__}) / 4

Test(decode, an_encoding_that_crashes_llvm_is_an_illegal_instruction) {
  expect_blocks("gfx942", WORDS(0xbf800000, 0xe04ee061, 0xff0d81ed), "0: .long 0xe04ee061; ");
  expect_blocks("gfx942", WORDS(0x15df9af9, 0x176703ce), "0: .long 0x15df9af9; ");
  expect_blocks("gfx950", WORDS(0xd3ad0298, 0x9404e104), "0: .long 0xd3ad0298; ");
  expect_blocks("gfx1201", WORDS(0xbe8f4fff, 0), "0: .long 0xbe8f4fff; ");
  expect_blocks("gfx1250", WORDS(0xcc330c01, 0x10200220), "0: .long 0xcc330c01; ");
  expect_blocks("gfx1100", WORDS(0x7e0002ff), "0: .long 0x7e0002ff; "); // its literal is cut off
}

Test(decode, unused_fields_may_be_zero_as_in_amds_own_kernels) {
  expect_blocks("gfx1250", WORDS(0xcc350000, 0x00020501, 0xcc880000, 0x04020108, 0xbfb00000), "0: s_endpgm; ");
  expect_blocks("gfx1030", WORDS(0xd4940000, 0x00020100, 0xbf810000), "0: s_endpgm; "); // v_cmpx, from LLVM 15
}

Test(decode, unused_fields_may_hold_anything) {
  expect_blocks("gfx1250", WORDS(0xca2004ff, 0x02000300, 100, 0xbfb00000), "0: s_endpgm; "); // vsrc1 of v_dual_mov_b32
  expect_blocks("gfx942", WORDS(0x7e0a0105, 0xbf810000), "0: s_endpgm; ");                   // both of v_nop
}

Test(decode, data_between_instructions_is_never_decoded) {
  // The first would take the instruction after it for its literal, and the second crashes LLVM.
  expect_blocks("gfx942", WORDS(0xbf820001, 0x7e0002ff, 0xbf810000), "0: s_branch 1; 8: s_endpgm; ");
  expect_blocks("gfx942", WORDS(0xbf820002, 0xe04ee061, 0xff0d81ed, 0xbf810000), "0: s_branch 2; 12: s_endpgm; ");
}

Test(decode, a_branch_into_a_block_splits_it_and_one_out_of_the_code_is_illegal) {
  expect_blocks("gfx942", WORDS(0xbf800000, 0xbf800001, 0xbf85fffe, 0xbf820100),
                "0: s_nop 0; 12: s_branch 256; 4: s_cbranch_scc1 65534; 1040: .long 0x00000000; ");
}
