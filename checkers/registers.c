// Findings for registers past those that the kernel's descriptor declares.
#include "checkers/registers.h"

static u32 end_of(const struct isa_config *config, const struct operand *operand) {
  return (u32)operand->reg + operand->count + (operand->agpr ? config->agpr_base : 0);
}

bool is_allocated(const struct isa_config *config, const struct operand *operand) {
  return end_of(config, operand) <=
         (operand->kind == OPERAND_VECTOR ? config->allocated_vgprs : config->allocated_sgprs);
}

static bool is_among_agprs(const struct isa_config *config, const struct operand *operand) {
  return config->target->has_agprs && operand->kind == OPERAND_VECTOR && !operand->agpr &&
         end_of(config, operand) > config->agpr_base;
}

// The wave owns such a register, and the only harm would be to an AGPR that lies there.
static bool overlaps_only_unused_agprs(const struct program *program, const struct operand *operand) {
  const struct isa_config *config = &program->config;
  if (!is_among_agprs(config, operand) || end_of(config, operand) > config->declared_vgprs) return false;
  for (u32 reg = operand->reg; reg < end_of(config, operand); reg++)
    if (program->named_agprs[reg / 64] >> reg % 64 & 1) return false;
  return true;
}

const char *register_name(struct arena *arena, const struct operand *operand) {
  char file = operand->kind != OPERAND_VECTOR ? 's' : operand->agpr ? 'a' : 'v';
  if (operand->count == 1) return arena_format(arena, "%c%u", file, operand->reg);
  return arena_format(arena, "%c[%u:%u]", file, operand->reg, operand->reg + operand->count - 1);
}

static const char *consequence(struct arena *arena, const struct isa_config *config, const struct operand *operand) {
  bool is_vector = operand->kind == OPERAND_VECTOR;
  u32 allocated = is_vector ? config->allocated_vgprs : config->allocated_sgprs;
  if (!is_allocated(config, operand))
    return arena_format(arena, "It is past the allocation of %u, so a GPU %s.", allocated,
                        !operand->written ? is_vector ? "reads v0 instead" : "reads s0 instead"
                        : is_vector       ? "skips the instruction"
                                          : "drops the write");
  if (is_among_agprs(config, operand))
    return arena_format(arena,
                        "It is inside the allocation of %u, but there the AGPRs begin at v%u, and it overlaps them.",
                        allocated, config->agpr_base);
  return arena_format(arena, "It is inside the granule: a GPU rounds the allocation up to %u, so this works by luck.",
                      allocated);
}

static void describe(struct finding *finding, struct arena *arena, const void *context) {
  const struct operand *operand = context;
  const struct insn *insn = finding->sites[0].insn;
  const struct isa_config *config = &insn->program->config;
  u32 vgprs = config->target->has_agprs ? MIN(config->agpr_base, config->declared_vgprs) : config->declared_vgprs;
  bool is_scalar = operand->kind != OPERAND_VECTOR, is_indexed = operand != &insn->overflow;
  u32 declared = is_scalar ? config->declared_sgprs : operand->agpr ? config->declared_vgprs - vgprs : vgprs;
  const char *file = is_scalar ? "SGPRs" : operand->agpr ? "AGPRs" : "VGPRs";
  finding->message = arena_format(arena, "%s%s is past the %u %s that the kernel declares",
                                  register_name(arena, operand), is_indexed ? ", chosen by M0," : "", declared, file);
  finding->detail = consequence(arena, config, operand);
  if (!is_indexed && finding->is_warning)
    finding->detail = arena_format(arena,
                                   "The AGPRs begin at v%u, but no instruction names one that lies there. It is only a "
                                   "warning, since AITER's attention kernels, which AMD ships, do the same.",
                                   config->agpr_base);
  const char *directive = is_scalar                         ? ".amdhsa_next_free_sgpr"
                          : is_among_agprs(config, operand) ? ".amdhsa_accum_offset and .amdhsa_next_free_vgpr"
                                                            : ".amdhsa_next_free_vgpr";
  finding->fix =
      is_indexed
          ? "check the index into the array"
          : arena_format(arena, "name the register among the clobbers of the inline assembly, or raise %s", directive);
}

static void report(struct findings *findings, const struct event *event, const struct operand *operand,
                   bool is_warning) {
  struct site site = event_site(event, operand->written ? "write" : "read", -1);
  findings_add(findings, &(struct finding){.kind = "register-overflow",
                                           .is_warning = is_warning,
                                           .mend = operand == &event->insn->overflow
                                                       ? 4 * operand->kind + 2 * (operand->written && !is_warning) +
                                                             is_allocated(&event->insn->program->config, operand)
                                                       : 0,
                                           .moment = group_now(event->group),
                                           .sites = &site,
                                           .site_count = 1,
                                           .describe = describe,
                                           .context = operand});
}

void report_overflow(struct findings *findings, const struct event *event) {
  report(findings, event, &event->insn->overflow,
         overlaps_only_unused_agprs(event->insn->program, &event->insn->overflow));
}

void check_indexed(struct findings *findings, const struct event *event, const struct operand *chosen) {
  const struct isa_config *config = &event->insn->program->config;
  if (config->unlimited_registers || event->insn->overflow.count) return;
  struct operand operand = *chosen;
  if (operand.agpr) operand.reg -= config->agpr_base;
  u32 declared = operand.kind == OPERAND_VECTOR ? config->declared_vgprs : config->declared_sgprs;
  if (operand.kind == OPERAND_CONSTANT || (end_of(config, &operand) <= declared && !is_among_agprs(config, &operand)))
    return;
  // A compiler may read an element before it checks the index, and then drop the value.
  report(findings, event, &operand, !operand.written);
}
