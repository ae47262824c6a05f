// Faults of accesses and cache operations: a weaker order, a narrower scope, another address.
// The positions of the fields are those of each manual's "Microcode Formats".
#include "isa/disassembler.h"
#include "tools/faults/faults.h"
#include "tools/faults/fences.h"

#include <inttypes.h>
#include <string.h>

static enum generation generation_of(const struct fault_site *site) {
  return site->listing->function->config.target->generation;
}

// A wait keeps what it does for other counters.
static void stop_awaiting_stores(struct patch *patch, const struct listing *listing, const struct line *wait) {
  enum { GFX9_VMCNT = 0xc00f, PAIRED_STORECNT = 0x3f00 };
  enum counter stores = store_counter(listing);
  bool awaits_more = false;
  for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
    awaits_more |= counter != stores && wait->insn->wait[counter] != NO_WAIT;
  if (!awaits_more) patch_drop(patch, listing, wait);
  else if (stores == COUNTER_LOAD) patch_bits(patch, listing, wait, 0, GFX9_VMCNT, ~0U);
  else if (!listing->function->config.target->waits->joint_wait && wait->insn->wait[COUNTER_LDS] != NO_WAIT)
    patch_bits(patch, listing, wait, 0, PAIRED_STORECNT, ~0U);
}

static void drop_fence(struct patch *patch, const struct listing *listing, struct fence fence, bool releases) {
  for (const struct line *line = fence.first; line && line <= fence.last; line++) {
    const struct insn *insn = line->insn;
    if (releases ? insn->memory.writes_back : insn->memory.invalidates) patch_drop(patch, listing, line);
    else if (releases && insn->flags & INSN_WAIT && !insn->wait[store_counter(listing)])
      stop_awaiting_stores(patch, listing, line);
  }
}

bool weaken_order(struct patch *patch, const struct fault_site *site, const char *value, struct error *error) {
  const struct listing *listing = site->listing;
  if (value && strcmp(value, "release") != 0 && strcmp(value, "acquire") != 0)
    return fail(error, "its value must be release or acquire, not '%s'", value);
  struct fence release = release_fence_of(listing, site->line), acquire = acquire_fence_of(listing, site->line);
  if (site->kind == SITE_CACHE)
    *(site->line->insn->memory.writes_back ? &release : &acquire) = fence_around(listing, site->line);
  if (value) (!strcmp(value, "release") ? &acquire : &release)->first = NULL;
  if (!release.first && !acquire.first)
    return fail(error, "no %s%sfence belongs to it", value ? value : "", value ? " " : "");
  drop_fence(patch, listing, release, true);
  drop_fence(patch, listing, acquire, false);
  patch_describe(patch, "dropped the %s",
                 !acquire.first   ? "release fence"
                 : !release.first ? "acquire fence"
                                  : "release and acquire fences");
  return true;
}

static bool is_buffer(const struct line *line) { return line_is(line, CLASS_BUFFER); }

// An atomic has one bit, which chooses between the device and the system.
static bool narrow_sc(struct patch *patch, const struct fault_site *site, enum scope scope, struct error *error) {
  u32 sc0 = 1U << (is_buffer(site->line) ? 14 : 16), sc1 = 1U << (is_buffer(site->line) ? 15 : 25);
  if (site->kind == SITE_ATOMIC && site->line->insn->memory.scope < SCOPE_SYSTEM)
    return fail(error, "this target encodes no scope below the device's on an atomic");
  if (site->kind == SITE_ATOMIC) patch_bits(patch, site->listing, site->line, 0, sc1, 0);
  else
    patch_bits(patch, site->listing, site->line, 0, sc0 | sc1,
               scope == SCOPE_DEVICE  ? sc1
               : scope == SCOPE_GROUP ? sc0
                                      : 0);
  return true;
}

// A load is coherent or not, and an acquire's scope lies in which caches it invalidates.
static bool narrow_glc(struct patch *patch, const struct fault_site *site, enum scope scope, struct error *error) {
  enum { DLC = 1 << 12, BUFFER_DLC = 1 << 15 };
  bool is_low = is_buffer(site->line) || generation_of(site) == GFX11;
  u32 glc = 1U << (is_low ? 14 : 16), dlc = generation_of(site) != GFX10 ? 0 : is_low ? BUFFER_DLC : DLC;

  if (site->kind == SITE_ATOMIC) return fail(error, "this target encodes no scope on an atomic");
  if (scope == SCOPE_DEVICE) return fail(error, "this target encodes the device's scope like the system's");
  if (site->kind == SITE_CACHE) patch_drop(patch, site->listing, site->line);
  else patch_bits(patch, site->listing, site->line, 0, dlc && scope == SCOPE_GROUP ? dlc : glc | dlc, 0);
  return true;
}

static void narrow_named(struct patch *patch, const struct fault_site *site, enum scope scope) {
  enum { SCOPE_AT = 18, CU = 0, SE = 1, DEV = 2 };
  const struct isa_config *config = &site->listing->function->config;
  u32 field = scope == SCOPE_DEVICE ? DEV : scope == SCOPE_GROUP && !config->memory->group_shares_cache ? SE : CU;
  patch_bits(patch, site->listing, site->line, 1, 3 << SCOPE_AT, field << SCOPE_AT);
}

bool weaken_scope(struct patch *patch, const struct fault_site *site, const char *value, struct error *error) {
  static const char *const names[] = {[SCOPE_WAVE] = "wave", [SCOPE_GROUP] = "workgroup", [SCOPE_DEVICE] = "device"};
  const struct insn *insn = site->line->insn;
  if (insn->unit != UNIT_VMEM && insn->unit != UNIT_FLAT)
    return fail(error, "only a vector access to global memory has a scope");
  if (insn->memory.scope == SCOPE_WAVE) return fail(error, "it encodes no scope, or the narrowest");
  if (site->kind == SITE_CACHE && insn->memory.scope == SCOPE_GROUP)
    return fail(error, "it would do nothing at a scope below the workgroup's; weaken-order drops it");
  enum scope scope = insn->memory.scope > SCOPE_GROUP ? SCOPE_GROUP : SCOPE_WAVE;
  if (value) {
    for (scope = 0; scope < COUNT_OF(names) && !(names[scope] && !strcmp(names[scope], value));) scope++;
    if (scope == COUNT_OF(names)) return fail(error, "its value must be wave, workgroup or device, not '%s'", value);
    if (scope >= insn->memory.scope) return fail(error, "its scope is no wider than %s already", value);
  }
  enum scope_bits bits = site->listing->function->config.target->scope_bits;
  if (bits == BITS_SC && site->kind == SITE_ATOMIC) scope = SCOPE_DEVICE;
  patch_describe(patch, "narrowed %s to %s scope", site->line->code->text, names[scope]);
  if (bits == BITS_SC) return narrow_sc(patch, site, scope, error);
  if (bits != BITS_SCOPE) return narrow_glc(patch, site, scope, error);
  narrow_named(patch, site, scope);
  return true;
}

// An instruction's offset: `copies` fields side by side, each in steps of `unit` bytes.
struct offset_field {
  u32 word, first_bit, bits, copies, unit;
  bool is_signed;
};

static u32 access_bytes(const struct insn *insn) {
  u32 registers = 1;
  for (const struct operand *operand = insn->operand; operand < insn->operand + insn->operand_count; operand++)
    if (operand->kind == OPERAND_VECTOR && operand->field != FIELD_SRC0) registers = MAX(registers, operand->count);
  return registers == 3 ? 16 : 4 * registers;
}

static struct offset_field offset_field_of(const struct fault_site *site) {
  const struct insn *insn = site->line->insn;
  const char *name = insn->mnemonic;
  if (insn->unit == UNIT_LDS) {
    bool has_two = strstr(name, "_2addr") || strstr(name, "read2") || strstr(name, "write2") || strstr(name, "xchg2");
    u32 unit = (strstr(name, "_b64") ? 8 : 4) * (strstr(name, "st64") || strstr(name, "stride64") ? 64 : 1);
    return has_two ? (struct offset_field){0, 0, 8, 2, unit, false} : (struct offset_field){0, 0, 16, 1, 1, false};
  }
  bool is_global = insn->unit == UNIT_VMEM && !is_buffer(site->line);
  if (generation_of(site) >= GFX12)
    return (struct offset_field){2, 8, is_buffer(site->line) ? 23 : 24, 1, 1, !is_buffer(site->line)};
  u32 bits = (is_global ? 13 : 12) - (generation_of(site) == GFX10 && !is_buffer(site->line));
  return (struct offset_field){0, 0, bits, 1, 1, is_global};
}

static bool add_to_offset(const struct offset_field *field, u32 *word, i64 bytes) {
  u32 sum = *word;
  i64 limit = 1LL << (field->bits - field->is_signed);
  for (u32 at = field->first_bit; at < field->first_bit + field->copies * field->bits; at += field->bits) {
    i64 offset = (i64)bit_field(sum, at, field->bits);
    offset += bytes / field->unit - (offset >= limit ? 2 * limit : 0);
    if (offset >= limit || offset < (field->is_signed ? -limit : 0)) return false;
    sum = (u32)((sum & ~(low_bits(field->bits) << at)) | ((u64)offset & low_bits(field->bits)) << at);
  }
  *word = sum;
  return true;
}

bool shift_address(struct patch *patch, const struct fault_site *site, const char *value, struct error *error) {
  const struct insn *insn = site->line->insn;
  if (insn->unit == UNIT_SMEM || line_is(site->line, CLASS_TENSOR))
    return fail(error, "it has no offset for its lanes");
  struct offset_field field = offset_field_of(site);
  u32 word = site->line->code->words[field.word];
  i64 bytes = field.copies > 1 ? field.unit : access_bytes(insn); // to the next element, which keeps it aligned
  if (!parse_fault_number(value, -(1 << 23), 1 << 23, &bytes, error)) return false;
  if (bytes % field.unit) return fail(error, "its offsets go in steps of %u bytes", field.unit);
  if (!add_to_offset(&field, &word, bytes) && (value || !add_to_offset(&field, &word, bytes = -bytes)))
    return fail(error, "its offset has no room for %" PRId64 " bytes more", bytes);
  patch_bits(patch, site->listing, site->line, field.word, ~0U, word);
  patch_describe(patch, "added %" PRId64 " bytes to the address of %s", bytes, site->line->code->text);
  return true;
}
