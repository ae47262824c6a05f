// The places in a code object where a fault can go, each under an identity of ConSan's form:
//
//   fnv1a64:<16 hex>|kernel=NAME|kind=barrier|pc=0x<16 hex>|mnemonic=s_barrier|occurrence=0
#pragma once

#include "tools/faults/listing.h"

enum site_kind { SITE_BARRIER, SITE_WAIT, SITE_NOP, SITE_ATOMIC, SITE_CACHE, SITE_MEMORY, SITE_REGISTERS, SITE_NONE };
extern const char *const site_kind_names[];

struct fault_site {
  enum site_kind kind;
  u32 occurrence;
  const struct listing *listing;
  const struct line *line; // for SITE_REGISTERS, the kernel's first
  u32 lds_occurrence;      // plus 1, among those that ConSan calls lds-access; else 0
};
typedef VEC(struct fault_site) fault_site_list;

// The functions of a code object, and who calls whom.
struct survey {
  struct code_object *object;
  VEC(struct surveyed_function *) functions; // by address; then those without a symbol, as calls reveal them
  struct map by_address;
  const struct op_table *ops;
  struct listing listing; // of the function that was read last
  fault_site_list sites;  // likewise
  struct arena arena;
};

struct surveyed_function {
  struct function function;
  VEC(struct surveyed_function *) callees;
  VEC(const struct kernel *) reached_by, maybe_reached_by; // the latter through a call by pointer
  bool calls_unknown;
  const struct kernel *visitor;
};

// Call survey_free either way.
bool survey_start(struct survey *survey, struct code_object *object, struct error *error);
void survey_free(struct survey *survey);
// Sets survey->listing and survey->sites, and may add functions.
bool survey_read(struct survey *survey, struct surveyed_function *function, struct error *error);
// Reads each helper, and each kernel that the pattern matches, in turn. The pattern and `visit` may be NULL.
typedef void survey_visitor(void *context, struct survey *survey, const struct surveyed_function *function);
bool survey_visit(struct survey *survey, const char *kernel_pattern, survey_visitor *visit, void *context,
                  struct error *error);
// Sets reached_by and maybe_reached_by, from the functions that have been read.
void survey_find_callers(struct survey *survey);
// The site lives until the next function is read.
const struct fault_site *survey_find_site(struct survey *survey, const char *identity, struct error *error);

// The caller frees these four. An identity is its function's, then its place's.
char *site_identity(const struct fault_site *site);
char *function_identity(const struct code_object *object, const struct function *function);
char *place_identity(const struct fault_site *site);
char *consan_place_identity(const struct fault_site *site);     // NULL where ConSan has no other than ours
char *source_position(struct code_object *object, u64 address); // "gpu.h:30 in reverse.c:11", or ""

static inline u64 site_pc(const struct fault_site *site) {
  return site->line->address - site->listing->object->text_address;
}

enum site_kind kind_of_line(const struct line *line);
