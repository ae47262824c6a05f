// Every hazard rule, with its evidence: a section of the target's manual, the LLVM 22 pass that pads it, and the
// shipped code that does without. Where the manual and LLVM give different distances, the rule takes the shorter.
#include "checkers/hazard_rules.h"

#include "isa/inspect.h"
#include "isa/program.h"

static bool is_cdna4(const struct footprint *op) {
  return op->insn->program->config.target->pipeline == PIPELINE_CDNA4;
}

static bool is_cdna2(const struct footprint *op) {
  return op->insn->program->config.target->pipeline == PIPELINE_CDNA2;
}

static u32 after_wide_store(const struct footprint *store, UNUSED const struct footprint *next) {
  return is_cdna2(store) ? 1 : 2;
}

// The same dot product forwards its result to the next one's sum, and to nothing else.
static u32 after_dot(const struct footprint *dot, const struct footprint *next) {
  bool is_same = dot->insn->op == next->insn->op;
  return !is_same || shared_use(dot, WRITES_VGPR, next, READS_FACTOR).end ? 3 : 0;
}

// DPP moves only its first source between lanes.
static u32 crossing_lanes(const struct footprint *producer, const struct footprint *dpp) {
  EACH_OPERAND (source, dpp->insn)
    EACH_USE (result, producer, WRITES_VGPR)
      if (source->field == FIELD_SRC0 && source->kind == OPERAND_VECTOR &&
          uses_overlap(result, &(struct use){(u16)(2 * (FIRST_VGPR + source->reg)),
                                             (u16)(2 * (FIRST_VGPR + source->reg + source->count)), 0}))
        return 2;
  return 0;
}

static u32 staying_in_lane(const struct footprint *producer, const struct footprint *dpp) {
  return 2 - crossing_lanes(producer, dpp);
}

// Until the result is in the register file.
static u32 mfma_result(const struct footprint *mfma, const struct footprint *next) {
  if (!(mfma->traits & IS_DGEMM))
    return mfma->passes + (mfma->traits & IS_XDL ? 3U + (is_cdna4(mfma) && mfma->passes > 2) : 2);
  if (!(next->traits & IS_VALU)) return mfma->passes == 4 ? 9 : 18;
  return mfma->passes == 4 ? 6 : mfma->passes + 3U;
}

static u32 mfma_overwritten(const struct footprint *mfma, const struct footprint *next) {
  return mfma->traits & IS_DGEMM ? MIN(mfma_result(mfma, next), 11) : mfma_result(mfma, next);
}

static u32 mfma_sum(const struct footprint *mfma, const struct footprint *next) {
  const struct operand *result = &mfma->insn->operand[0],
                       *sum = &next->insn->operand[next->insn->operand[0].read ? 0 : 3];
  if (result->reg == sum->reg && result->count == sum->count) {
    if (mfma->traits & next->traits & IS_DGEMM && mfma->passes == 4 && next->passes == 4) return 4;
    return mfma->passes == 2 && !is_cdna2(mfma) ? 2 : 0;
  }
  if (is_cdna2(mfma) && mfma->traits & IS_XDL) return mfma->passes + (next->traits & IS_DGEMM ? 1U : 0);
  if (mfma->traits & IS_XDL) return mfma->passes + 1U + (is_cdna4(mfma) && (next->traits & IS_XDL || mfma->passes > 2));
  if (next->traits & IS_XDL) return 0;
  return mfma->passes + (mfma->traits & IS_DGEMM && mfma->passes > 4 ? 1U : 0);
}

static u32 mfma_sum_read(const struct footprint *mfma, UNUSED const struct footprint *next) {
  return mfma->passes - 1U;
}

// The slots in which other VALU instructions run beside it. Another WMMA needs one more.
static u32 wmma_slots(const struct footprint *wmma, const struct footprint *next) {
  bool is_sparse = wmma->insn->operand[0].read;
  return (wmma->passes == 4 ? 1U : wmma->passes / (is_sparse ? 4U : 2U)) + (next->traits & IS_MATRIX ? 1 : 0);
}

enum {
  CDNA3 = 1 << PIPELINE_CDNA3,
  CDNA4 = 1 << PIPELINE_CDNA4,
  CDNA3_4 = CDNA3 | CDNA4,
  CDNA = 1 << PIPELINE_CDNA2 | CDNA3_4,
  RDNA3_0 = 1 << PIPELINE_RDNA3,
  RDNA3 = RDNA3_0 | 1 << PIPELINE_RDNA3_5,
  RDNA4 = 1 << PIPELINE_RDNA4,
  CDNA5 = 1 << PIPELINE_CDNA5,
  IS_ALU = IS_SALU | IS_VALU,
  IS_VECTOR = IS_VALU | IS_VMEM | IS_LDS,
};

#define RECOGNIZER "LLVM's GCNHazardRecognizer"
#define WAIT_TABLE "the CDNA manuals, section 4.5", RECOGNIZER
#define MATRIX_TABLE "CDNA2 section 7.2, CDNA3 section 7.5, CDNA4 section 7.6", RECOGNIZER
#define LLVM_ALONE NULL, RECOGNIZER
#define WINOGRAD "MIOpen's Winograd kernels"
#define EVIDENCE(...) .evidence = {.manual = __VA_ARGS__}
#define VALU_WRITES_SGPR {IS_VALU, 0, WRITES_SGPR}
#define VALU_WRITES_VGPR {IS_VALU, 0, WRITES_VGPR}
#define MATRIX_WRITES {IS_MATRIX, 0, WRITES_VGPR}

// clang-format off
const struct hazard_rule hazard_rules[] = {
  {CDNA, {IS_SETREG, 0, WRITES_HWREG}, {IS_SETREG | IS_GETREG, 0, READS_HWREG | WRITES_HWREG}, 2,
   "is used too soon after s_setreg", EVIDENCE(WAIT_TABLE)},
  {CDNA, {IS_SET_VSKIP, 0, WRITES_HWREG}, {IS_GETREG, 0, READS_HWREG}, 2,
   "is read too soon after s_setvskip", EVIDENCE(WAIT_TABLE)},
  {CDNA, {IS_SALU, 0, WRITES_SGPR}, {IS_EARLY_M0, 0, READS_M0}, 1,
   "is read too soon after a scalar instruction wrote it", EVIDENCE(WAIT_TABLE)},
  {CDNA, {IS_SALU, 0, WRITES_SGPR}, {IS_BUFFER_COPY, 0, READS_M0}, 1,
   "is read by a buffer load right after a scalar instruction wrote it", EVIDENCE(LLVM_ALONE, "AITER's kernels")},
  {CDNA, VALU_WRITES_SGPR, {IS_VALU, 0, READS_ZERO}, 5,
   "is tested for zero too soon after a VALU instruction wrote it", EVIDENCE(WAIT_TABLE)},
  {CDNA, VALU_WRITES_SGPR, {IS_ONE_LANE, 0, READS_LANE}, 4,
   "chooses a lane too soon after a VALU instruction wrote it", EVIDENCE(WAIT_TABLE)},
  {CDNA, VALU_WRITES_SGPR, {IS_DIV_FMAS, 0, READS_MASK}, 4,
   "is read by v_div_fmas too soon after a VALU instruction wrote it", EVIDENCE(WAIT_TABLE)},
  {CDNA, VALU_WRITES_SGPR, {IS_VMEM, 0, READS_SGPR}, 5,
   "is read by a memory instruction too soon after a VALU instruction wrote it", EVIDENCE(WAIT_TABLE)},
  {CDNA3_4, {IS_ONE_LANE, 0, WRITES_SGPR}, {IS_VALU, 0, READS_SGPR}, 2,
   "is read too soon after it was taken from a lane", EVIDENCE(WAIT_TABLE, "AITER's top-k kernels and " WINOGRAD)},
  {CDNA3_4, {IS_VALU, IS_ONE_LANE, WRITES_SGPR}, {IS_VALU, 0, READS_SGPR}, 2,
   "is read too soon after a VALU instruction wrote it", EVIDENCE(WAIT_TABLE)},
  {CDNA3_4, VALU_WRITES_SGPR, {IS_VALU, IS_CARRY, READS_MASK}, 2,
   "is used as a mask too soon after a VALU instruction wrote it", EVIDENCE(WAIT_TABLE, WINOGRAD)},
  {CDNA, VALU_WRITES_SGPR, {IS_DPP, 0, OBEYS_EXEC}, 5,
   "is used by DPP too soon after a VALU instruction wrote it", EVIDENCE(WAIT_TABLE)},
  {CDNA3_4, VALU_WRITES_SGPR, {IS_ONE_LANE, 0, OBEYS_EXEC}, 4,
   "is written by a VALU instruction too soon before a lane access", EVIDENCE(WAIT_TABLE)},
  {CDNA4, VALU_WRITES_SGPR, {IS_PERMLANE, 0, OBEYS_EXEC}, 4,
   "is written by a VALU instruction too soon before v_permlane", EVIDENCE("CDNA4, section 4.5", RECOGNIZER)},
  {CDNA, VALU_WRITES_VGPR, {IS_DPP, 0, READS_VGPR}, 2,
   "is read by DPP too soon after a VALU instruction wrote it", EVIDENCE(WAIT_TABLE), .needed_for = crossing_lanes},
  {CDNA, VALU_WRITES_VGPR, {IS_DPP, 0, READS_VGPR}, 2,
   "is an operand of DPP that crosses no lanes, soon after a VALU instruction wrote it",
   EVIDENCE(WAIT_TABLE, "AITER's kernels"), .needed_for = staying_in_lane},
  {CDNA3_4, VALU_WRITES_VGPR, {IS_ONE_LANE, 0, READS_VGPR}, 1,
   "has a lane read too soon after a VALU instruction wrote it", EVIDENCE(WAIT_TABLE)},
  {CDNA4, VALU_WRITES_VGPR, {IS_PERMLANE, 0, READS_VGPR}, 2,
   "is read by v_permlane too soon after a VALU instruction wrote it", EVIDENCE("CDNA4, section 4.5", RECOGNIZER)},
  {CDNA3_4, {IS_SHIFTED, 0, WRITES_VGPR}, {IS_VALU, 0, READS_VGPR | KEEPS_VGPR}, 1,
   "is used too soon after SDWA or op_sel wrote a part of it", EVIDENCE(WAIT_TABLE)},
  {CDNA3_4, {IS_TRANS, 0, WRITES_VGPR}, {IS_VALU, IS_TRANS, READS_VGPR}, 1,
   "is read too soon after a transcendental instruction wrote it", EVIDENCE(WAIT_TABLE)},
  {CDNA, {IS_VMEM, IS_OFFSET_BY_SGPR, READS_WIDE_DATA}, VALU_WRITES_VGPR, 2,
   "is overwritten before a wide store has read it", EVIDENCE(WAIT_TABLE), .needed_for = after_wide_store},
  {CDNA4, {IS_OFFSET_BY_SGPR, 0, READS_WIDE_DATA}, VALU_WRITES_VGPR, 1,
   "is overwritten before a wide buffer store has read it", EVIDENCE(NULL, "llvm-project pull request 197267")},
  {CDNA, {IS_SMEM, 0, READS}, {IS_SMEM, 0, WRITES}, 1,
   "is overwritten within a clause that a page fault would replay", EVIDENCE("the CDNA manuals, section 8.2", RECOGNIZER), .measure = CLAUSE_END,
   .condition = IF_XNACK},
  {CDNA, {IS_VMEM, 0, READS}, {IS_VMEM, 0, WRITES}, 1,
   "is overwritten within a clause that a page fault would replay", EVIDENCE(LLVM_ALONE), .measure = CLAUSE_END, .condition = IF_XNACK},

  {CDNA, {IS_VALU, IS_MATRIX | IS_DOT, WRITES_VGPR}, {IS_MATRIX, 0, READS_VGPR}, 2,
   "is read by a matrix instruction too soon after a VALU instruction wrote it", EVIDENCE(MATRIX_TABLE)},
  {CDNA, VALU_WRITES_SGPR, {IS_MATRIX, 0, OBEYS_EXEC}, 4,
   "is written by a VALU instruction too soon before a matrix instruction", EVIDENCE(MATRIX_TABLE)},
  {CDNA, {IS_DOT, 0, WRITES_VGPR}, {IS_VECTOR, IS_MATRIX, READS_VGPR}, 3,
   "is read before a dot product has written it", EVIDENCE(MATRIX_TABLE), .needed_for = after_dot},
  {CDNA, {IS_DOT, 0, WRITES_VGPR}, {IS_VALU, IS_MATRIX, WRITES_VGPR}, 3,
   "is overwritten before a dot product has written it", EVIDENCE(MATRIX_TABLE), .needed_for = after_dot},
  {CDNA, MATRIX_WRITES, {IS_VECTOR, IS_MATRIX, READS_VGPR}, 20,
   "is read before a matrix instruction has written it", EVIDENCE(MATRIX_TABLE), .needed_for = mfma_result},
  {CDNA, MATRIX_WRITES, {IS_MATRIX, 0, READS_FACTOR}, 20,
   "is multiplied before a matrix instruction has written it", EVIDENCE(MATRIX_TABLE), .needed_for = mfma_result},
  {CDNA, MATRIX_WRITES, {IS_MATRIX, 0, READS_SUM}, 18,
   "is added to before a matrix instruction has written it", EVIDENCE(MATRIX_TABLE), .needed_for = mfma_sum},
  {CDNA, MATRIX_WRITES, {IS_VALU, IS_MATRIX, WRITES_VGPR}, 20,
   "is overwritten before a matrix instruction has written it", EVIDENCE(MATRIX_TABLE), .needed_for = mfma_overwritten},
  {CDNA, {IS_XDL, 0, READS_SUM}, {IS_VALU, IS_MATRIX, WRITES_VGPR}, 15,
   "is overwritten before a matrix instruction has read it", EVIDENCE(MATRIX_TABLE), .needed_for = mfma_sum_read},
  {CDNA, {IS_DGEMM, 0, 0}, {IS_FMA_F64, 0, 0}, 2,
   "an f64 multiply-add comes too soon after an f64 matrix instruction", EVIDENCE(LLVM_ALONE)},

  {RDNA3 | RDNA4 | CDNA5, {IS_CMPX, 0, 0}, {IS_PERMLANE, 0, 0}, 1,
   "v_permlane comes right after v_cmpx", EVIDENCE("RDNA3 and RDNA4 section 7.2.8, CDNA5 section 7.2.7", RECOGNIZER), .measure = VALU_OPS},
  {RDNA3 | RDNA4 | CDNA5, MATRIX_WRITES, {IS_MATRIX, 0, READS_FACTOR}, 1,
   "is multiplied right after a matrix instruction wrote it", EVIDENCE("RDNA3.5 section 7.9.1, RDNA4 and CDNA5 section 7.12.1", RECOGNIZER),
   .measure = VALU_OPS},
  {RDNA3 | RDNA4, {IS_VECTOR, 0, 0}, {IS_DEALLOCATION, 0, 0}, 1,
   "the VGPRs are given up right after a vector instruction", EVIDENCE(NULL, "LLVM's SIInsertWaitcnts"), .condition = IF_UNLUCKY},
  {RDNA3_0, {IS_TRANS, 0, WRITES_VGPR}, {IS_VALU, 0, READS_VGPR}, 6,
   "is read too soon after a transcendental instruction wrote it", EVIDENCE(LLVM_ALONE, WINOGRAD),
    .measure = UNTIL_VDST, .condition = IF_FEW_TRANS},
  {RDNA3, VALU_WRITES_VGPR, {IS_VALU, 0, READS_VGPR}, 8,
   "is forwarded together with a result from after a change of EXEC", EVIDENCE(LLVM_ALONE), .measure = UNTIL_VDST,
   .condition = IF_EXEC_CHANGED},
  {RDNA3, {IS_SALU, 0, WRITES_SGPR}, {IS_ALU, 0, READS_SCALAR}, 10,
   "is read too soon after a scalar instruction replaced a mask", EVIDENCE(LLVM_ALONE, WINOGRAD),
    .measure = SALU_OPS, .condition = IF_WAS_MASK},
  {RDNA3, VALU_WRITES_SGPR, {IS_VALU, 0, READS_SCALAR}, 1,
   "is read too soon after a VALU instruction replaced a mask", EVIDENCE(LLVM_ALONE, WINOGRAD),
    .measure = UNTIL_COMMIT, .condition = IF_WAS_MASK},
  {RDNA4, {IS_SALU, 0, WRITES_SGPR}, {IS_ALU, 0, READS_SCALAR}, 1,
   "is read before a scalar instruction's write to it has committed", EVIDENCE(NULL, "LLVM's AMDGPUWaitSGPRHazards"), .measure = UNTIL_COMMIT,
   .condition = IF_VALU_HAS_READ},
  {RDNA4, VALU_WRITES_SGPR, {IS_VALU, 0, READS_SCALAR}, 1,
   "is read before a VALU instruction's write to it has committed", EVIDENCE(NULL, "LLVM's AMDGPUWaitSGPRHazards"), .measure = UNTIL_COMMIT,
   .condition = IF_VALU_HAS_READ},

  {CDNA5, {IS_TRANS, 0, WRITES_VGPR}, {IS_VALU, IS_TRANS, READS_VGPR}, 1,
   "is read right after a transcendental instruction wrote it",
   EVIDENCE("CDNA5, section 5.7.2", RECOGNIZER, "AITER's kernels", .only_apart = true), .measure = VALU_OPS},
  {CDNA5, {IS_TRANS, 0, READS_VGPR}, {IS_VALU, IS_TRANS, WRITES_VGPR}, 1,
   "is overwritten while a transcendental instruction reads it",
   EVIDENCE("CDNA5, section 5.7.2", RECOGNIZER, "AITER's kernels", .only_apart = true), .measure = VALU_OPS},
  {CDNA5, {IS_XDL, 0, WRITES_VGPR}, {IS_XDL, 0, READS_FACTOR}, 9,
   "is multiplied before a matrix instruction has written it", EVIDENCE("CDNA5, section 7.12.1", RECOGNIZER), .measure = VALU_OPS,
   .needed_for = wmma_slots},
  {CDNA5, {IS_XDL, 0, WRITES_VGPR}, {IS_VALU, IS_MATRIX | IS_TRANS, READS_VGPR}, 8,
   "is read before a matrix instruction has written it", EVIDENCE("CDNA5, section 7.12.1", RECOGNIZER), .measure = VALU_OPS, .needed_for = wmma_slots},
  {CDNA5, {IS_XDL, 0, WRITES_VGPR | READS_FACTOR}, {IS_VALU, IS_MATRIX | IS_TRANS, WRITES_VGPR}, 8,
   "is overwritten while a matrix instruction uses it", EVIDENCE("CDNA5, section 7.12.1", RECOGNIZER), .measure = VALU_OPS, .needed_for = wmma_slots},
  {CDNA5, {IS_SETREG, 0, WRITES_HWREG}, {IS_SET_MSB, 0, WRITES_HWREG}, 1,
   "is set by s_set_vgpr_msb right after s_setreg", EVIDENCE("CDNA5, section 5.7.2", RECOGNIZER)},
  {CDNA5, {IS_ALU, 0, WRITES_SGPR}, {IS_ALU, 0, READS_SCRATCH_BASE}, 8,
   "is written too soon before the scratch base is read", EVIDENCE(LLVM_ALONE), .measure = SGPR_WRITES},
};
// clang-format on

const u32 hazard_rule_count = COUNT_OF(hazard_rules);
_Static_assert(COUNT_OF(hazard_rules) <= 64, "footprint.opens has a bit for each");
