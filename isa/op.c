// Gathers the rows that OP has registered, and finds the one for a mnemonic on a target.
#include "isa/op.h"

#include "isa/lane_moves.h"
#include "support/alloc.h"
#include "support/hash.h"
#include "support/map.h"

#include <pthread.h>
#ifdef HAS_AVX512_ROWS
#include <sys/platform/x86.h>
#endif

// The linker gathers what OP registers.
extern const struct op *const first_op[] __asm__("__start_consan_ops") __attribute__((weak, visibility("hidden")));
extern const struct op *const last_op[] __asm__("__stop_consan_ops") __attribute__((weak, visibility("hidden")));

// Keyed by the 64-bit hash of the spelling, which spares building the names.
struct op_table {
  struct map by_hash;
};

// Adds every spelling of one space-free pattern, whose part before `pattern` hashes to `hash`.
static void add_spellings(struct op_table *table, const struct op *op, const char *pattern, u64 hash) {
  size_t plain = strcspn(pattern, "{ ");
  hash = fnv1a_more(hash, pattern, plain);
  if (pattern[plain] != '{') {
    // A row for particular generations wins over a general one, wherever it stands.
    if (op->since || op->until || !map_get(&table->by_hash, hash)) map_put(&table->by_hash, hash, op);
    return;
  }
  const char *close = strchr(pattern, '}');
  for (const char *choice = pattern + plain + 1; choice <= close;) {
    size_t length = strcspn(choice, ",}");
    add_spellings(table, op, close + 1, fnv1a_more(hash, choice, length));
    choice += length + 1;
  }
}

// glibc is asked, and not the CPU, so that GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX512F chooses the narrower rows.
// Every CPU with these has AVX512VL, which glibc tests by a shift that overflows.
static u32 host_vector_lanes(void) {
#ifdef HAS_AVX512_ROWS
  if (CPU_FEATURE_ACTIVE(AVX512F) && CPU_FEATURE_ACTIVE(AVX512BW) && CPU_FEATURE_ACTIVE(AVX512CD) &&
      CPU_FEATURE_ACTIVE(AVX512DQ))
    return 16;
#endif
  return 8;
}

const struct lane_moves *host_lane_moves(void) {
#ifdef HAS_AVX512_ROWS
  if (host_vector_lanes() == 16) return &lane_moves_of_16;
#endif
  return &lane_moves_of_8;
}

static void fill_table(struct op_table *table, enum generation generation) {
  u32 lanes = host_vector_lanes();
  for (const struct op *const *entry = first_op; entry != last_op; entry++) {
    const struct op *op = *entry;
    if (op->built_for_lanes && op->built_for_lanes != lanes) continue;
    if (generation < op->since || (op->until && generation > op->until)) continue;
    for (const char *pattern = op->names; *pattern; pattern += strspn(pattern, " ")) {
      add_spellings(table, op, pattern, FNV1A_START);
      pattern += strcspn(pattern, " ");
    }
  }
}

const struct op_table *op_table_of(const struct target *target) {
  static struct map tables; // by generation
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&lock);
  struct op_table *table = map_get(&tables, target->generation);
  if (!table) {
    map_put(&tables, target->generation, table = NEW(struct op_table));
    fill_table(table, target->generation);
  }
  pthread_mutex_unlock(&lock);
  return table;
}

const struct op *op_table_find(const struct op_table *table, const char *mnemonic) {
  static const char dual[] = "v_dual_";
  const struct op *op = map_get(&table->by_hash, fnv1a(mnemonic, strlen(mnemonic)));
  if (op || strncmp(mnemonic, dual, sizeof dual - 1) != 0) return op;
  const char *rest = mnemonic + sizeof dual - 1;
  return map_get(&table->by_hash, fnv1a_more(fnv1a("v_", 2), rest, strlen(rest)));
}

const struct modifier *take_modifier(struct syntax *syntax, const char *name) {
  for (struct modifier *modifier = syntax->modifiers; modifier < syntax->modifiers + syntax->modifier_count;
       modifier++) {
    if (strcmp(modifier->name, name) != 0) continue;
    modifier->taken = true;
    return modifier;
  }
  return NULL;
}

bool take_flag(struct syntax *syntax, const char *name) { return take_modifier(syntax, name) != NULL; }

i64 take_number(struct syntax *syntax, const char *name, i64 absent) {
  const struct modifier *modifier = take_modifier(syntax, name);
  return modifier ? modifier->value : absent;
}

u32 take_bits(struct syntax *syntax, const char *name, u32 absent) {
  const struct modifier *modifier = take_modifier(syntax, name);
  if (!modifier) return absent;
  u32 bits = 0;
  for (u32 i = 0; i < modifier->list_count; i++) bits |= (modifier->list[i] & 1U) << i;
  return bits;
}

void take_all_modifiers(struct syntax *syntax) {
  for (u32 i = 0; i < syntax->modifier_count; i++) syntax->modifiers[i].taken = true;
}

void mark_operands(struct insn *insn, u32 written) {
  for (u32 i = 0; i < insn->operand_count; i++) {
    struct operand *operand = &insn->operand[i];
    operand->written = i < written;
    operand->read = i >= written;
    operand->field = i < written ? FIELD_DST : i - written <= FIELD_SRC2 ? i - written : FIELD_NONE;
  }
}

bool unsupported(struct insn *insn, const char *why) {
  insn->problem = why;
  return false;
}
