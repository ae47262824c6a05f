// Hazards: two instructions that come closer than a rule of hazard_rules.c allows. A producer leaves a record for each
// of its rules, which ages until no consumer could be too close.
#include "checkers/hazard_rules.h"
#include "checkers/history.h"
#include "isa/program.h"

// The fields of s_wait_alu, which GFX11 calls s_waitcnt_depctr.
enum alu_field { SA_SDST = 0x1, VA_VCC = 0x2, VA_SDST = 0xe00, VA_VDST = 0xf000 };

static const sgpr_set VCC_PAIR = (sgpr_set)3 << SGPR_VCC;

static bool waits_for(const struct footprint *op, u32 fields) {
  return op->traits & IS_ALU_WAIT && !(op->insn->word & fields);
}

static bool takes_part(const struct party *party, const struct footprint *op) {
  return op->traits & party->is && !(op->traits & party->is_not) && (!party->roles || op->roles & party->roles);
}

static bool needs_watched_sgpr(const struct hazard_rule *rule) {
  return rule->condition == IF_VALU_HAS_READ || rule->condition == IF_WAS_MASK;
}

// Those that it uses so, with VCC but without M0, EXEC and SCC.
static sgpr_set sgprs_of(const struct footprint *op, u32 roles) {
  sgpr_set set = 0;
  EACH_USE (use, op, roles)
    if (use->first / 2 < SGPR_M0) set |= (sgpr_set)low_bits((use->end - use->first) / 2U) << use->first / 2;
  return set;
}

static sgpr_set whole_pairs(sgpr_set set) {
  sgpr_set even = (set | set >> 1) & ~(sgpr_set)0 / 3;
  return even | even << 1;
}

static bool writes_scalar(const struct footprint *op, u32 reg, u32 count) {
  EACH_USE (use, op, WRITES_SGPR)
    if (uses_overlap(use, &(struct use){(u16)(2 * reg), (u16)(2 * (reg + count)), 0})) return true;
  return false;
}

// Where a consumer's role fixes the register, other writes need no record, and histories stay few.
static bool can_reach(const struct footprint *producer, u32 consumer_roles) {
  if (consumer_roles == OBEYS_EXEC) return writes_scalar(producer, SGPR_EXEC, 2);
  if (consumer_roles == READS_M0) return writes_scalar(producer, SGPR_M0, 1);
  return consumer_roles != READS_SCRATCH_BASE || writes_scalar(producer, SGPR_FLAT_SCRATCH, 2);
}

u64 hazards_opened_by(const struct footprint *footprint) {
  const struct program *program = footprint->insn->program;
  u64 rules = 0;
  for (u32 i = 0; i < hazard_rule_count; i++) {
    const struct hazard_rule *rule = &hazard_rules[i];
    if (!(rule->pipelines >> program->config.target->pipeline & 1) || !takes_part(&rule->producer, footprint)) continue;
    if (rule->condition == IF_XNACK && !program->object->needs_xnack) continue;
    if ((rule->condition == IF_WAS_MASK || rule->condition == IF_EXEC_CHANGED) && program->config.lanes != 64) continue;
    if (can_reach(footprint, rule->consumer.roles)) rules |= 1ULL << i;
  }
  return rules;
}

static bool feeds(const struct footprint *producer, const struct use *source) {
  EACH_USE (result, producer, WRITES_VGPR)
    if (uses_overlap(result, source)) return true;
  return false;
}

// IF_EXEC_CHANGED keeps in second_age one more than the age at which EXEC changed. The two producers feed different
// operands; at most two VALU instructions lie between them, and at most four between the second and the consumer.
static bool mixes_results(const record_list *records, const struct record *first, const struct footprint *next) {
  bool mixes = false;
  for (const struct record *second = first + 1; first->second_age && second != records_end(records); second++) {
    if (second->rule != first->rule) continue;
    EACH_USE (source, next, READS_VGPR) {
      if (!feeds(second->by, source)) continue;
      if (feeds(first->by, source)) return false;
      u32 apart = first->age - second->age;
      mixes = apart >= first->second_age && apart <= 3 && second->age <= 4;
    }
  }
  return mixes;
}

static enum alu_field commit_field(const struct insn *producer) {
  if (producer->unit != UNIT_VALU) return SA_SDST;
  for (const struct operand *operand = producer->operand; operand->written; operand++)
    if (operand->kind == OPERAND_SCALAR && operand->reg / 2 != SGPR_VCC / 2) return VA_SDST;
  return VA_VCC;
}

static bool is_committed(const struct footprint *producer, const struct footprint *next) {
  enum alu_field field = commit_field(producer->insn);
  if (producer->insn->flow == FLOW_CALL) return true; // LLVM never waits for a return address
  if (waits_for(next, field) || next->traits & (IS_SMEM | IS_BUFFER)) return true;
  // A later write leaves its own record. VCC has just one, whichever half or unit it is for.
  if (whole_pairs(sgprs_of(producer, WRITES_SGPR)) & sgprs_of(next, WRITES_SGPR) & VCC_PAIR) return true;
  if (next->insn->unit == producer->insn->unit && !(sgprs_of(producer, WRITES_SGPR) & ~sgprs_of(next, WRITES_SGPR)))
    return true;
  // A scalar instruction that reads an SGPR, or VCC, waits for the VALU's writes to any.
  sgpr_set read = next->traits & IS_SALU ? sgprs_of(next, READS_SGPR) : 0;
  return field != SA_SDST && read & (field == VA_VCC ? VCC_PAIR : ~VCC_PAIR);
}

enum { OVER = 255 };

static u32 distance_of(const struct record *record, const struct footprint *next) {
  u32 traits = next->traits;
  switch (hazard_rules[record->rule].measure) {
  case WAIT_STATES: return 1 + (traits & IS_NOP ? next->insn->word & 15 : 0);
  case VALU_OPS: return traits & IS_VALU || next->insn->memory.is_copy; // as LLVM counts
  case UNTIL_VDST: return traits & (IS_VMEM | IS_LDS) || waits_for(next, VA_VDST) ? OVER : !!(traits & IS_VALU);
  case UNTIL_COMMIT: return is_committed(record->by, next) ? OVER : 0;
  case SALU_OPS: return waits_for(next, SA_SDST) ? OVER : next->insn->unit == UNIT_SALU;
  case SGPR_WRITES: return waits_for(next, SA_SDST | VA_SDST) ? OVER : !!(next->roles & WRITES_SGPR);
  default: return !(traits & record->by->traits & (IS_SMEM | IS_VMEM));
  }
}

static bool is_matrix_result(const struct record *record) {
  const struct hazard_rule *rule = &hazard_rules[record->rule];
  return record->by->traits & IS_MATRIX && rule->measure == WAIT_STATES && rule->producer.roles == WRITES_VGPR;
}

// The part of a matrix result that still stands. second_age and third_age count the halves that are gone at each end.
static struct use standing_result(const struct record *record) {
  const struct use *result = record->by->uses;
  return (struct use){result->first + record->second_age, result->end - record->third_age, 0};
}

// A later matrix instruction that writes the same registers has waited for this one, or has been reported.
static bool is_superseded(struct record *record, const struct footprint *next) {
  if (!is_matrix_result(record) || !(next->traits & IS_MATRIX) || !next->roles) return false;
  struct use old = standing_result(record), new = *next->uses;
  if (!uses_overlap(&old, &new)) return false;
  if (new.first <= old.first && new.end >= old.end) return true;
  if (new.first <= old.first) record->second_age += new.end - old.first;
  else if (new.end >= old.end) record->third_age += old.end - new.first;
  return false;
}

static bool touches_standing_result(const struct record *record, const struct footprint *next) {
  struct use standing = standing_result(record);
  EACH_USE (use, next, hazard_rules[record->rule].consumer.roles)
    if (uses_overlap(use, &standing)) return true;
  return false;
}

// Like LLVM, we see no hazard in a clause that so far holds only stores.
static bool clause_has_result(const record_list *records, u32 rule) {
  EACH_RECORD (record, records)
    if (record->rule == rule && record->by->roles & WRITES) return true;
  return false;
}

static void age_record(struct record *record, const struct footprint *next) {
  const struct hazard_rule *rule = &hazard_rules[record->rule];
  record->age += (u16)distance_of(record, next);
  bool is_over = record->age >= rule->needed || is_superseded(record, next);
  if (rule->condition == IF_FEW_TRANS && next->traits & IS_TRANS) is_over |= ++record->second_age > 1;
  if (rule->evidence.only_apart) record->second_age = 1;
  if (rule->measure == CLAUSE_END) is_over |= ++record->second_age > 63; // the counter is full
  if (rule->condition == IF_EXEC_CHANGED) {
    bool changes_exec = next->traits & IS_SALU && writes_scalar(next, SGPR_EXEC, 2);
    if (changes_exec && !record->second_age && record->age <= 2) record->second_age = record->age + 1;
  }
  if (is_over) record->by = NULL;
}

// One flaw for each consumer: an error before a warning, and then that whose fix is longest.
static void check_consumer(record_list *records, const struct footprint *next, flaw_list *flaws) {
  struct flaw worst = {0};
  EACH_RECORD (record, records) {
    const struct hazard_rule *rule = &hazard_rules[record->rule];
    if (!takes_part(&rule->consumer, next)) continue;
    struct use use = shared_use(record->by, rule->producer.roles, next, rule->consumer.roles);
    if (rule->producer.roles && !use.end) continue;
    if (needs_watched_sgpr(rule) && use.first / 2 >= SGPR_M0) continue; // M0, EXEC and SCC are spared
    if (rule->condition == IF_EXEC_CHANGED && !mixes_results(records, record, next)) continue;
    if (is_matrix_result(record) && !touches_standing_result(record, next)) continue;
    if (rule->measure == CLAUSE_END && !clause_has_result(records, record->rule)) continue;
    u32 needed = rule->needed_for ? rule->needed_for(record->by, next) : rule->needed;
    if (record->age >= needed) continue;
    bool is_covered = (u32)record->age + record->stall >= needed;
    bool is_shipped = rule->evidence.broken_by && (!rule->evidence.only_apart || record->second_age);
    bool is_warning = is_covered || is_shipped || rule->condition == IF_XNACK || rule->condition == IF_UNLUCKY;
    bool is_lesser =
        is_warning == worst.is_warning ? (int)needed - record->age < worst.needed - worst.found : is_warning;
    if (worst.check && is_lesser) continue;
    worst = (struct flaw){.check = PATH_HAZARDS, .is_warning = is_warning, .rule = (u8)record->rule, .use = use};
    worst.is_covered_by_stall = is_covered;
    worst.is_as_shipped = is_shipped;
    worst.found = (u8)record->age;
    worst.needed = (u8)needed;
    worst.producer = record->by->insn;
    worst.consumer = next->insn;
  }
  if (!worst.check) return;
  VEC_PUSH(flaws, worst);
  if (worst.is_covered_by_stall || worst.is_as_shipped) return; // its fix would hide the errors behind it

  enum measure measure = hazard_rules[worst.rule].measure;
  EACH_RECORD (record, records) {
    if (hazard_rules[record->rule].measure != measure) continue;
    if (measure == UNTIL_COMMIT && commit_field(record->by->insn) != commit_field(worst.producer)) continue;
    if (measure == WAIT_STATES || measure == VALU_OPS) record->age += (u16)(worst.needed - worst.found);
    else record->by = NULL;
  }
  sweep_records(records);
}

// A matrix instruction cannot issue until the one before it has had all its passes. The manual's table counts it as one
// wait state even so.
static void stall_for_matrix_pipe(record_list *records, const struct footprint *next) {
  u32 stall = 0;
  EACH_RECORD (record, records)
    if (is_matrix_result(record) && !(record->by->traits & IS_DGEMM) && !((record->by->traits ^ next->traits) & IS_XDL))
      stall = MAX(stall, record->by->passes - MIN(record->by->passes, 1U + record->age + record->stall));
  EACH_RECORD (record, records)
    if (is_matrix_result(record)) record->stall = (u8)MIN(record->stall + stall, hazard_rules[record->rule].needed);
}

void step_hazards(struct history *history, const struct footprint *next, flaw_list *flaws) {
  const struct isa_config *config = &next->insn->program->config;
  record_list *records = &history->hazards;
  check_consumer(records, next, flaws);
  if (next->traits & IS_MATRIX) stall_for_matrix_pipe(records, next);

  EACH_RECORD (record, records) age_record(record, next);
  sweep_records(records);

  sgpr_set *watched = &history->watched, written = sgprs_of(next, WRITES_SGPR);
  if (next->traits & IS_VALU && config->target->pipeline == PIPELINE_RDNA4)
    *watched |= whole_pairs(sgprs_of(next, READS_SCALAR));
  EACH_BIT (rule, next->opens)
    if (!needs_watched_sgpr(&hazard_rules[rule]) || *watched & written)
      VEC_PUSH(records, (struct record){.by = next, .rule = (u8)rule});
  bool is_rdna3 = config->target->pipeline == PIPELINE_RDNA3 || config->target->pipeline == PIPELINE_RDNA3_5;
  if (!is_rdna3 || config->lanes != 64) return;
  bool leaves_function = next->insn->flow == FLOW_CALL || next->insn->flow == FLOW_JUMP; // LLVM looks no further
  *watched = leaves_function ? 0 : (*watched & ~written) | sgprs_of(next, READS_MASK);
}

static const char *spell_fix(struct arena *arena, const struct flaw *flaw) {
  u32 lacking = flaw->needed - flaw->found;
  enum alu_field field = commit_field(flaw->producer);
  const char *wait = flaw->consumer->program->config.target->waits->alu_wait;
  switch (hazard_rules[flaw->rule].measure) {
  case VALU_OPS:
    return lacking == 1 ? "`v_nop`, or an independent VALU instruction,"
                        : arena_format(arena, "`v_nop` %u times, or as many independent VALU instructions,", lacking);
  case UNTIL_VDST: return arena_format(arena, "`%s depctr_va_vdst(0)`", wait);
  case SGPR_WRITES: return arena_format(arena, "`%s depctr_sa_sdst(0) depctr_va_sdst(0)`", wait);
  case SALU_OPS:
  case UNTIL_COMMIT:
    return arena_format(arena, "`%s depctr_%s(0)`", wait,
                        field == SA_SDST  ? "sa_sdst"
                        : field == VA_VCC ? "va_vcc"
                                          : "va_sdst");
  default:
    return lacking > 16 ? arena_format(arena, "`s_nop 15; s_nop %u`", lacking - 17)
                        : arena_format(arena, "`s_nop %u`", lacking - 1);
  }
}

void describe_hazard(struct finding *finding, struct arena *arena, const void *context) {
  static const char *const units[] = {[WAIT_STATES] = "Wait states",
                                      [VALU_OPS] = "VALU instructions",
                                      [UNTIL_VDST] = "VALU instructions",
                                      [UNTIL_COMMIT] = "Waits for the ALU",
                                      [SALU_OPS] = "SALU instructions",
                                      [SGPR_WRITES] = "Writes to SGPRs",
                                      [CLAUSE_END] = "Instructions of another kind"};
  const struct flaw *flaw = context;
  const struct hazard_rule *rule = &hazard_rules[flaw->rule];
  const char *name = flaw->use.end ? use_name(arena, flaw->consumer, flaw->use) : NULL;
  finding->message = name ? arena_format(arena, "%s %s", name, rule->summary) : rule->summary;
  const struct evidence *evidence = &rule->evidence;
  finding->detail = arena_format(arena, "%s between them: %u found, %u needed (%s%s).", units[rule->measure],
                                 flaw->found, flaw->needed, evidence->manual ?: evidence->llvm,
                                 evidence->manual ? "" : "; no manual has this rule");
  if (flaw->is_covered_by_stall)
    finding->detail = arena_format(arena,
                                   "%s It is only a warning, since the matrix instructions between them hold the wave "
                                   "that long. AITER's kernels, which AMD ships, rely on that.",
                                   finding->detail);
  else if (flaw->is_as_shipped)
    finding->detail = arena_format(arena, "%s It is only a warning, since %s, which AMD ships, do the same.",
                                   finding->detail, evidence->broken_by);
  finding->fix = arena_format(arena, "put %s before the consumer", spell_fix(arena, flaw));
}
