// consan-emu isa TARGET: each mnemonic of the target that we have, and whether its bits are exact.
#include "isa/op.h"
#include "tools/cli/commands.h"
#include "tools/launch/code_file.h"
#include "tools/report/report.h"

#include <string.h>

// The operation table knows spellings but not which target has which, so this says that.
static const struct family {
  const char *targets, *prefix, *endings;
} families[] = {
#include "tools/cli/mnemonics.inc"
};

static void collect_family(const struct op_table *table, const struct family *family, word_list *names) {
  for (const char *ending = family->endings; *ending; ending += strspn(ending, " ")) {
    int length = (int)strcspn(ending, " ");
    char *name = format_text("%s%.*s", family->prefix, length, ending);
    if (op_table_find(table, name)) VEC_PUSH(names, name);
    else free(name);
    ending += length;
  }
}

static char letter_of(const struct target *target) {
  static const char *const columns[] = {"gfx942", "gfx950", "gfx1100", "gfx1201", "gfx1250", "gfx90a", "gfx1030"};
  size_t column = 0;
  while (column + 1 < COUNT_OF(columns) && strcmp(columns[column], target->isa_like) != 0) column++;
  return (char)('a' + column);
}

int isa_command(const struct options *options, struct error *error) {
  char *name = canonical_target(options->operands.items[0]);
  const struct target *target = target_named(name);
  if (!target) fail_unknown_target(name, error);
  free(name);
  if (!target) return EXIT_BAD_INPUT;
  const struct op_table *table = op_table_of(target);
  word_list names = {0};
  for (const struct family *family = families; family < families + COUNT_OF(families); family++)
    if (strchr(family->targets, letter_of(target))) collect_family(table, family, &names);
  if (names.count) qsort((void *)names.items, names.count, sizeof *names.items, compare_texts);
  VEC_EACH (mnemonic, &names) {
    printf("%s %s\n", *mnemonic,
           op_table_find(table, *mnemonic)->flags & approximate_flags(target, target->sums) ? "approximate" : "exact");
    free((char *)*mnemonic);
  }
  VEC_FREE(&names);
  return 0;
}
