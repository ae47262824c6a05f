// The table of faults, and those that concern one wave alone: its waits, its wait states and its registers.
#include "tools/faults/faults.h"

#include "isa/disassembler.h"
#include "loader/reading.h"
#include "tools/common/text.h"

#include <inttypes.h>
#include <string.h>

bool parse_fault_number(const char *value, i64 least, i64 most, i64 *number, struct error *error) {
  if (!value) return true;
  u64 size;
  bool ok = parse_count(value + (*value == '-' || *value == '+'), 0, INT64_MAX, &size, error);
  if (ok) *number = *value == '-' ? -(i64)size : (i64)size;
  return (ok && *number >= least && *number <= most) ||
         fail(error, "its value must be a number from %" PRId64 " to %" PRId64 ", not '%s'", least, most, value);
}

bool line_can_move(const struct line *line) { return line->insn->flow == FLOW_NEXT && !line_is(line, CLASS_GET_PC); }

static bool drop_wait(struct patch *patch, const struct fault_site *site, UNUSED const char *value,
                      UNUSED struct error *error) {
  patch_drop(patch, site->listing, site->line);
  patch_describe(patch, "dropped %s", site->line->code->text);
  return true;
}

// Any instruction in a nop's place is a wait state too, so the nop goes behind the instruction that it held back.
static bool drop_nop(struct patch *patch, const struct fault_site *site, UNUSED const char *value,
                     struct error *error) {
  const struct listing *listing = site->listing;
  const struct line *nop = site->line, *line = nop;
  VEC(const struct line *) order = {0};
  bool has_passed = false;
  while ((line = listing_in_block(listing, line, 1)) && (!has_passed || line->in_clause) && line_can_move(line)) {
    VEC_PUSH(&order, line);
    has_passed |= kind_of_line(line) != SITE_NOP && kind_of_line(line) != SITE_WAIT && !line_is(line, CLASS_ALU_DELAY);
  }
  if (!has_passed || nop->in_clause) order.count = 0;
  patch_describe(patch, order.count ? "dropped %s" : "made %s an s_nop 0", nop->code->text);
  for (u32 at = 0; at < nop->code->size; at += 4) VEC_PUSH(&order, NULL);
  patch_place(patch, listing, nop->address, order.items, order.count);
  VEC_FREE(&order);
  return patch->edits.count || fail(error, "it ends its block, where any other instruction would be a wait state too");
}

static bool shrink_registers(struct patch *patch, const struct fault_site *site, const char *value,
                             struct error *error) {
  enum { COUNT_BITS = 63, AGPR_GRANULE = 4 }; // in compute_pgm_rsrc1, and for the first AGPR in compute_pgm_rsrc3
  const struct kernel *kernel = site->listing->function->kernel;
  struct isa_config config;
  if (!isa_config_of(kernel, 0, &config, error)) return false;
  u32 scale = config.lanes / config.target->wave_size, unit = config.target->vgpr_descriptor_granule / scale;
  if (config.declared_vgprs <= unit)
    return fail(error, "the kernel declares only %u VGPRs, the least that it can", unit);
  // Only a step of the allocation granule takes registers away; less than that is harmless by luck.
  i64 count = MAX((i64)config.allocated_vgprs - config.target->vgpr_granule / scale, unit);
  count = MIN(count, (i64)config.declared_vgprs - unit);
  if (!parse_fault_number(value, unit, config.declared_vgprs - unit, &count, error)) return false;
  if (count % unit) return fail(error, "a descriptor counts VGPRs in steps of %u", unit);
  const struct kernel_descriptor *descriptor = &kernel->descriptor;
  u64 offset =
      (u64)(image_bytes(kernel->object, kernel->descriptor_address, sizeof *descriptor) - kernel->object->bytes);
  VEC_PUSH(&patch->edits, (struct edit){offset + offsetof(struct kernel_descriptor, compute_pgm_rsrc1),
                                        (descriptor->compute_pgm_rsrc1 & ~COUNT_BITS) | (u32)(count / unit - 1)});
  if (config.agpr_base > count) // the AGPRs may not start past the end
    VEC_PUSH(&patch->edits,
             (struct edit){offset + offsetof(struct kernel_descriptor, compute_pgm_rsrc3),
                           (descriptor->compute_pgm_rsrc3 & ~COUNT_BITS) | (u32)(count / AGPR_GRANULE - 1)});
  patch_describe(patch, "the descriptor declares %" PRId64 " VGPRs, not %u", count, config.declared_vgprs);
  return true;
}

#define AT(kind) (1U << SITE_##kind)
// clang-format off
static const struct fault_kind kinds[] = {
  {"drop-barrier",         drop_barrier,        AT(BARRIER), FAULT_ORDERING, NULL},
  {"drop-barrier-signal",  drop_barrier_signal, AT(BARRIER), FAULT_HANGING,  NULL},
  {"drop-barrier-wait",    drop_barrier_wait,   AT(BARRIER), FAULT_ORDERING, NULL},
  {"move-barrier",         move_barrier,        AT(BARRIER), FAULT_ORDERING, "accesses to pass; negative is earlier"},
  {"barrier-id",           change_barrier_id,   AT(BARRIER), FAULT_ORDERING, "the new id"},
  {"barrier-participants", change_participants, AT(BARRIER), FAULT_ORDERING, "the new member count"},
  {"drop-wait",            drop_wait,           AT(WAIT),    FAULT_OTHER,    NULL},
  {"drop-nop",             drop_nop,            AT(NOP),     FAULT_OTHER,    NULL},
  {"weaken-order",         weaken_order,        AT(ATOMIC) | AT(MEMORY) | AT(CACHE), FAULT_ORDERING, "release or acquire"},
  {"weaken-scope",         weaken_scope,        AT(ATOMIC) | AT(MEMORY) | AT(CACHE), FAULT_ORDERING, "wave, workgroup or device"},
  {"wrong-address",        shift_address,       AT(ATOMIC) | AT(MEMORY), FAULT_OTHER, "bytes to add"},
  {"shrink-registers",     shrink_registers,    AT(REGISTERS), FAULT_OTHER,  "the new VGPR count"},
};
// clang-format on

const struct fault_kind *fault_kind_at(size_t index) { return index < COUNT_OF(kinds) ? &kinds[index] : NULL; }

const struct fault_kind *fault_kind_named(const char *name, struct error *error) {
  for (size_t i = 0; i < COUNT_OF(kinds); i++)
    if (!strcmp(kinds[i].name, name)) return &kinds[i];
  struct text_stream list;
  text_begin(&list);
  for (size_t i = 0; i < COUNT_OF(kinds); i++) fprintf(list.out, " %s", kinds[i].name);
  fail(error, "'%.200s' is not a kind of fault\nthe kinds are%s", name, text_end(&list));
  free(list.text);
  return NULL;
}

bool fault_make(const struct fault_kind *kind, const struct fault_site *site, const char *value, struct patch *patch,
                struct error *error) {
  *patch = (struct patch){.lanes = site->listing->function->config.lanes};
  if (value && !kind->value) return fail(error, "%s takes no value", kind->name);
  bool ok = kind->site_kinds >> site->kind & 1 || fail(error, "the site is of kind %s", site_kind_names[site->kind]);
  ok = ok && kind->make(patch, site, value, error) && (patch->edits.count || fail(error, "it would change nothing"));
  return ok || fail_within(error, "%s does not fit this site", kind->name);
}
