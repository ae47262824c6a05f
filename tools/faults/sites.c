// Finds the functions of a code object, and the fault sites in each.
#include "tools/faults/sites.h"

#include "isa/disassembler.h"
#include "tools/faults/fences.h"
#include "tools/launch/code_file.h"
#include "tools/report/report.h"

#include <inttypes.h>
#include <string.h>

const char *const site_kind_names[] = {"barrier", "wait", "nop", "atomic", "cache", "ordinary-memory", "registers"};

enum site_kind kind_of_line(const struct line *line) {
  const struct insn *insn = line->insn;
  const struct memory_use *memory = &insn->memory;
  if (insn->flags & INSN_BARRIER) return SITE_BARRIER;
  if (insn->flags & INSN_WAIT || line_is(line, CLASS_ALU_WAIT)) return SITE_WAIT;
  if (line_is(line, CLASS_SCALAR_NOP | CLASS_VECTOR_NOP)) return SITE_NOP;
  if (memory->writes_back || memory->invalidates) return SITE_CACHE;
  if (memory->reads && memory->writes && !memory->is_copy) return SITE_ATOMIC;
  bool is_shared = insn->unit != UNIT_SMEM && !line_is(line, CLASS_SCRATCH);
  return (memory->reads || memory->writes) && is_shared ? SITE_MEMORY : SITE_NONE;
}

// A plain global access offers no fault, but counts among the occurrences.
static bool offers_fault(const struct listing *listing, const struct line *line, enum site_kind kind) {
  const struct insn *insn = line->insn;
  if (kind != SITE_MEMORY || insn->unit != UNIT_VMEM || insn->memory.is_copy) return true;
  return insn->memory.scope > SCOPE_WAVE || release_fence_of(listing, line).first ||
         acquire_fence_of(listing, line).first;
}

static void find_sites(struct survey *survey) {
  const struct listing *listing = &survey->listing;
  u32 counts[SITE_NONE] = {0}, in_lds = 0;
  survey->sites.count = 0;
  if (listing->function->kernel && listing->lines.count)
    VEC_PUSH(&survey->sites, (struct fault_site){SITE_REGISTERS, 0, listing, listing->lines.items, 0});
  VEC_EACH (line, &listing->lines) {
    enum site_kind kind = kind_of_line(line);
    if (kind == SITE_NONE) continue;
    bool is_lds_access = kind == SITE_MEMORY && line->insn->unit == UNIT_LDS && !line_is(line, CLASS_BY_LANE_NUMBER);
    if (offers_fault(listing, line, kind))
      VEC_PUSH(&survey->sites, (struct fault_site){kind, counts[kind], listing, line, is_lds_access ? ++in_lds : 0});
    counts[kind]++;
  }
}

char *function_identity(const struct code_object *object, const struct function *function) {
  return format_text("%s|%s=%s", code_object_identity(object->hash).text, function->kernel ? "kernel" : "function",
                     function->name);
}

static char *place_as(const struct fault_site *site, const char *kind, u32 occurrence) {
  return format_text("|kind=%s|pc=0x%016" PRIx64 "|mnemonic=%s|occurrence=%u", kind, site_pc(site),
                     site->kind == SITE_REGISTERS ? "descriptor" : site->line->insn->mnemonic, occurrence);
}

char *place_identity(const struct fault_site *site) {
  return place_as(site, site_kind_names[site->kind], site->occurrence);
}

char *consan_place_identity(const struct fault_site *site) {
  return site->lds_occurrence ? place_as(site, "lds-access", site->lds_occurrence - 1) : NULL;
}

char *site_identity(const struct fault_site *site) {
  char *function = function_identity(site->listing->object, site->listing->function), *place = place_identity(site);
  char *identity = format_text("%s%s", function, place);
  free(function);
  free(place);
  return identity;
}

char *source_position(struct code_object *object, u64 address) {
  struct source_frame frames[16];
  u32 count = code_object_locate(object, address, frames, COUNT_OF(frames));
  struct text_stream stream;
  FILE *out = text_begin(&stream);
  const char *joint = "";
  for (const struct source_frame *frame = frames; frame < frames + count; frame++) {
    if (!frame->line) continue;
    fprintf(out, "%s%s:%u", joint, last_path_part(frame->file), frame->line);
    joint = " in ";
  }
  return text_end(&stream);
}

// Where code that has no size ends: at the next symbol.
static u64 end_of_unsized(const struct code_object *object, u64 address) {
  u32 next = code_object_symbols_up_to(object, address);
  return next < object->symbol_count ? object->symbols[next].address : UINT64_MAX;
}

// The function that holds an address; NULL outside the code.
static struct surveyed_function *function_at(struct survey *survey, u64 address, const struct isa_config *config) {
  const struct code_object *object = survey->object;
  if (address - object->text_address >= object->text_size) return NULL;
  const struct symbol *symbol = code_object_symbol_at(object, address);
  if (symbol && !symbol->is_function) symbol = NULL;
  if (symbol && !map_get(&survey->by_address, address)) address = symbol->address;
  struct surveyed_function *found = map_get(&survey->by_address, address);
  if (found) return found;
  found = ARENA_NEW(&survey->arena, struct surveyed_function);
  u64 end = symbol && symbol->size ? address + symbol->size : end_of_unsized(object, address);
  found->function = (struct function){
      .name = symbol ? symbol->name : arena_format(&survey->arena, "0x%" PRIx64, address - object->text_address),
      .address = address,
      .end = MIN(end, object->text_address + object->text_size),
      .config = *config};
  map_put(&survey->by_address, address, found);
  VEC_PUSH(&survey->functions, found);
  return found;
}

static int by_address(const void *left, const void *right) {
  const struct surveyed_function *const *a = left, *const *b = right;
  return ((*a)->function.address > (*b)->function.address) - ((*a)->function.address < (*b)->function.address);
}

bool survey_start(struct survey *survey, struct code_object *object, struct error *error) {
  enum { PROPERTY_WAVE32 = 1 << 10 };
  *survey = (struct survey){.object = object};
  struct kernel any = {.object = object, .descriptor.kernel_code_properties = PROPERTY_WAVE32};
  struct isa_config config;
  if (!isa_config_of(object->kernel_count ? object->kernels : &any, UNLIMITED_REGISTERS, &config, error)) return false;
  survey->ops = op_table_of(config.target);
  for (const struct kernel *kernel = object->kernels; kernel < object->kernels + object->kernel_count; kernel++) {
    struct function *function = &function_at(survey, kernel->entry, &config)->function;
    if (!function->kernel) function->name = kernel->name, function->kernel = kernel;
    if (!isa_config_of(kernel, UNLIMITED_REGISTERS, &function->config, error)) return false;
  }
  for (const struct symbol *symbol = object->symbols; symbol < object->symbols + object->symbol_count; symbol++)
    if (symbol->is_function) function_at(survey, symbol->address, &config);
  if (survey->functions.count)
    qsort((void *)survey->functions.items, survey->functions.count, sizeof *survey->functions.items, by_address);
  return true;
}

void survey_free(struct survey *survey) {
  VEC_EACH (function, &survey->functions) {
    VEC_FREE(&(*function)->callees);
    VEC_FREE(&(*function)->reached_by);
    VEC_FREE(&(*function)->maybe_reached_by);
  }
  VEC_FREE(&survey->functions);
  VEC_FREE(&survey->sites);
  map_free(&survey->by_address);
  listing_free(&survey->listing);
  arena_free(&survey->arena);
  *survey = (struct survey){0};
}

static void adopt_listing(struct survey *survey, struct surveyed_function *function, struct listing listing) {
  listing_free(&survey->listing);
  survey->listing = listing;
  find_sites(survey);
  function->calls_unknown = listing.calls_unknown;
  function->callees.count = 0;
  VEC_EACH (address, &listing.callees) {
    struct surveyed_function *callee = function_at(survey, *address, &function->function.config);
    if (callee) VEC_PUSH(&function->callees, callee);
  }
}

bool survey_read(struct survey *survey, struct surveyed_function *function, struct error *error) {
  if (survey->listing.function == &function->function) return true;
  struct listing listing;
  if (!listing_read(&listing, survey->object, &function->function, survey->ops, error))
    return listing_free(&listing), false;
  adopt_listing(survey, function, listing);
  return true;
}

// A function that is being listed while those before it are visited. Nearly all of that time is LLVM's.
struct read_ahead {
  const struct survey *survey;
  struct surveyed_function *function;
  struct listing listing;
  pthread_t thread;
  bool has_thread, is_read;
};

static void *read_ahead(void *context) {
  struct read_ahead *ahead = context;
  struct error ignored; // survey_read tries again, and tells
  ahead->is_read =
      listing_read(&ahead->listing, ahead->survey->object, &ahead->function->function, ahead->survey->ops, &ignored);
  return NULL;
}

bool survey_visit(struct survey *survey, const char *kernel_pattern, survey_visitor *visit, void *context,
                  struct error *error) {
  struct read_ahead ring[4];
  bool ok = true;
  for (size_t next = 0, started = 0, done = 0;; done++) {
    for (; ok && next < survey->functions.count && started - done < COUNT_OF(ring); next++) {
      const struct kernel *kernel = survey->functions.items[next]->function.kernel;
      if (kernel && kernel_pattern && !kernel_name_matches(kernel_pattern, kernel->name, kernel->plain_name)) continue;
      struct read_ahead *ahead = &ring[started++ % COUNT_OF(ring)];
      *ahead = (struct read_ahead){.survey = survey, .function = survey->functions.items[next]};
      ahead->has_thread = !pthread_create(&ahead->thread, NULL, read_ahead, ahead);
    }
    if (done == started) return ok;
    struct read_ahead *ahead = &ring[done % COUNT_OF(ring)];
    if (ahead->has_thread) pthread_join(ahead->thread, NULL);
    if (ahead->is_read) adopt_listing(survey, ahead->function, ahead->listing);
    else listing_free(&ahead->listing);
    ok = ok && survey_read(survey, ahead->function, error);
    if (ok && visit) visit(context, survey, ahead->function);
  }
}

// Returns whether the kernel can come to a call by pointer.
static bool mark_callees(struct surveyed_function *entry, const struct kernel *kernel) {
  VEC(struct surveyed_function *) stack = {0};
  bool calls_unknown = false;
  VEC_PUSH(&stack, entry);
  while (stack.count) {
    struct surveyed_function *function = stack.items[--stack.count];
    if (function->visitor == kernel) continue;
    function->visitor = kernel;
    calls_unknown |= function->calls_unknown;
    VEC_PUSH(&function->reached_by, kernel);
    VEC_EACH (callee, &function->callees) VEC_PUSH(&stack, *callee);
  }
  VEC_FREE(&stack);
  return calls_unknown;
}

void survey_find_callers(struct survey *survey) {
  const struct code_object *object = survey->object;
  for (const struct kernel *kernel = object->kernels; kernel < object->kernels + object->kernel_count; kernel++) {
    struct surveyed_function *entry = function_at(survey, kernel->entry, NULL);
    if (!mark_callees(entry, kernel)) continue;
    VEC_EACH (function, &survey->functions) {
      if ((*function)->visitor != kernel && !(*function)->function.kernel)
        VEC_PUSH(&(*function)->maybe_reached_by, kernel);
    }
  }
}

// Frees the place.
static bool is_named(const struct fault_site *site, char *place, const char *identity) {
  if (!place) return false;
  char *function = function_identity(site->listing->object, site->listing->function);
  char *own = format_text("%s%s", function, place), *shown = rewritten(write_printable, own);
  bool is_same = !strcmp(own, identity) || !strcmp(shown, identity);
  free(function);
  free(place);
  free(own);
  free(shown);
  return is_same;
}

static const struct fault_site *site_named(const struct survey *survey, const char *identity, u64 pc) {
  VEC_EACH (site, &survey->sites)
    if (site_pc(site) == pc &&
        (is_named(site, place_identity(site), identity) || is_named(site, consan_place_identity(site), identity)))
      return site;
  return NULL;
}

const struct fault_site *survey_find_site(struct survey *survey, const char *identity, struct error *error) {
  const struct code_object *object = survey->object;
  struct short_text own = code_object_identity(object->hash);
  const char *pc_field = NULL;
  for (const char *next = identity; (next = strstr(next, "|pc=0x")); next++) pc_field = next; // a name may hold one too
  if (!starts_with(identity, "fnv1a64:") || !pc_field)
    return fail(error, "'%.300s' is not a site's identity; `consan-emu sites` lists them", identity), NULL;
  if (!starts_with(identity, own.text))
    return fail(error, "the site is in another file, %.24s; this one is %s", identity, own.text), NULL;
  u64 pc = strtoull(pc_field + strlen("|pc="), NULL, 16), address = object->text_address + pc;
  // A function without a symbol is known only once its caller has been read.
  bool reads_all = !code_object_symbol_at(object, address);
  for (size_t i = 0; i < survey->functions.count; i++) {
    struct surveyed_function *function = survey->functions.items[i];
    if (!reads_all && (address < function->function.address || address >= function->function.end)) continue;
    if (!survey_read(survey, function, error)) return NULL;
    const struct fault_site *site = site_named(survey, identity, pc);
    if (site) return site;
  }
  return fail(error, "this file has no site '%.600s'; `consan-emu sites` lists those that it has", identity), NULL;
}
