// Source lines and inline stacks, through libdw. Damaged or missing DWARF only means that no position is known.
#include "loader/demangle.h"
#include "loader/reading.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

enum { MAX_NESTING = 256 };

struct compile_unit {
  Dwarf_Die die;
  bool indexed;
};

// The code of the scopes directly within one, by address, so that a function of many inlined calls is not scanned.
struct scope_range {
  Dwarf_Addr start, end;
  Dwarf_Die die;
};
typedef VEC(struct scope_range) scope_ranges;

struct debug_info {
  u8 *bytes; // a copy, because libelf rewrites the header of a section that it decompresses
  Elf *elf;
  Dwarf *dwarf;
  VEC(struct compile_unit) units;
  size_t last_unit;     // that held an address
  struct map scopes;    // from a DIE's offset to its scope_ranges
  struct map functions; // from the address of its first instruction to its Dwarf_Die
  struct map names;     // from a function's address to its demangled symbol
};

static struct debug_info *debug_info_open(const struct code_object *object) {
  struct debug_info *info = NEW(struct debug_info);
  info->bytes = memcpy(allocate_raw(object->size), object->bytes, object->size);
  info->elf = elf_memory((char *)info->bytes, object->size);
  info->dwarf = dwarf_begin_elf(info->elf, DWARF_C_READ, NULL);
  Dwarf_Die die;
  for (Dwarf_CU *unit = NULL; info->dwarf && dwarf_get_units(info->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;)
    if (die.addr) VEC_PUSH(&info->units, (struct compile_unit){.die = die});
  return info;
}

void debug_info_close(struct debug_info *info) {
  if (!info) return;
  dwarf_end(info->dwarf);
  elf_end(info->elf);
  VEC_FREE(&info->units);
  map_free(&info->functions);
  map_free(&info->names);
  MAP_EACH (entry, &info->scopes) {
    VEC_FREE((scope_ranges *)entry->value);
    free(entry->value);
  }
  map_free(&info->scopes);
  free(info->bytes);
  free(info);
}

// Functions with code may be nested in namespaces, classes and other functions.
static void index_functions(struct code_object *object, Dwarf_Die *parent, u32 depth) {
  Dwarf_Die die;
  for (int end = depth == MAX_NESTING || dwarf_child(parent, &die); !end; end = dwarf_siblingof(&die, &die)) {
    Dwarf_Addr start;
    int tag = dwarf_tag(&die);
    if (tag == DW_TAG_subprogram && dwarf_lowpc(&die, &start) == 0)
      map_put(&object->debug_info->functions, start, arena_copy(&object->arena, &die, sizeof die));
    if (tag != DW_TAG_inlined_subroutine) index_functions(object, &die, depth + 1);
  }
}

static int by_start(const void *left, const void *right) {
  const struct scope_range *a = left, *b = right;
  return (a->start > b->start) - (a->start < b->start);
}

static const scope_ranges *ranges_within(struct debug_info *info, Dwarf_Die *scope) {
  scope_ranges *ranges = map_get(&info->scopes, dwarf_dieoffset(scope));
  if (ranges) return ranges;
  map_put(&info->scopes, dwarf_dieoffset(scope), ranges = NEW(scope_ranges));
  struct scope_range range;
  Dwarf_Addr base;
  for (int end = dwarf_child(scope, &range.die); !end; end = dwarf_siblingof(&range.die, &range.die))
    for (ptrdiff_t at = 0; (at = dwarf_ranges(&range.die, at, &base, &range.start, &range.end)) > 0;)
      if (range.start < range.end) VEC_PUSH(ranges, range);
  if (ranges->count) qsort(ranges->items, ranges->count, sizeof range, by_start);
  return ranges;
}

static int against_range(const void *key, const void *item) {
  const struct scope_range *range = item;
  return (*(const u64 *)key >= range->end) - (*(const u64 *)key < range->start);
}

// The function at `address`, then each call that is inlined there, outermost first.
static u32 find_calls(struct debug_info *info, const Dwarf_Die *function, u64 address, Dwarf_Die calls[MAX_NESTING]) {
  u32 count = 0;
  Dwarf_Die scope = calls[count++] = *function;
  for (u32 depth = 1; depth < MAX_NESTING; depth++) {
    const scope_ranges *ranges = ranges_within(info, &scope);
    const struct scope_range *range =
        ranges->count ? bsearch(&address, ranges->items, ranges->count, sizeof *range, against_range) : NULL;
    if (!range) break;
    scope = range->die;
    if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine) calls[count++] = scope;
  }
  return count;
}

static const char *or_empty(const char *text) { return text ? text : ""; }

bool has_dwarf_producer(struct code_object *object, const char *name) {
  if (!object->debug_info) object->debug_info = debug_info_open(object);
  Dwarf_Attribute attribute;
  VEC_EACH (unit, &object->debug_info->units)
    if (!strcmp(or_empty(dwarf_formstring(dwarf_attr(&unit->die, DW_AT_producer, &attribute))), name)) return true;
  return false;
}

static u32 number_of(Dwarf_Die *die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value;
  return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? (u32)value : 0;
}

// libdw joins a file's name to the compiler's directory; we give it back as the user typed it.
static struct source_frame frame_at(Dwarf_Die *unit, const char *file, u32 line, u32 column) {
  Dwarf_Attribute attribute;
  const char *directory = or_empty(dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute)));
  size_t length = strlen(directory);
  file = or_empty(file);
  if (length && strncmp(file, directory, length) == 0 && file[length] == '/') file += length + 1;
  while (strncmp(file, "./", 2) == 0) file += 2;
  return (struct source_frame){"", file, directory, line, column, false};
}

static struct source_frame call_site_of(Dwarf_Die *unit, Dwarf_Die *call) {
  Dwarf_Files *files;
  const char *file = NULL;
  if (dwarf_getsrcfiles(unit, &files, NULL) == 0)
    file = dwarf_filesrc(files, number_of(call, DW_AT_call_file), NULL, NULL);
  return frame_at(unit, file, number_of(call, DW_AT_call_line), number_of(call, DW_AT_call_column));
}

static const char *name_of_symbol(struct code_object *object, const struct symbol *symbol) {
  struct map *names = &object->debug_info->names;
  if (!map_get(names, symbol->address)) map_put(names, symbol->address, demangle(&object->arena, symbol->name));
  return map_get(names, symbol->address);
}

// LLVM gives line 0 to code that it has merged or moved. The nearest instruction of the same call has a line to go by.
static void take_nearest_line(Dwarf_Die *unit, Dwarf_Die *scope, u64 address, struct source_frame *frame) {
  enum { FARTHEST = 256 };
  for (i64 distance = 4; distance <= FARTHEST && !frame->line; distance = distance > 0 ? -distance : 4 - distance) {
    Dwarf_Line *row =
        dwarf_haspc(scope, address + (u64)distance) == 1 ? dwarf_getsrc_die(unit, address + (u64)distance) : NULL;
    int line;
    if (!row || dwarf_lineno(row, &line) || !line ||
        strcmp(frame_at(unit, dwarf_linesrc(row, NULL, NULL), 0, 0).file, frame->file) != 0)
      continue;
    frame->line = (u32)line;
    frame->is_near = true;
  }
}

static u32 locate_in(struct code_object *object, struct compile_unit *unit, u64 address, struct source_frame *frames,
                     u32 capacity) {
  Dwarf_Line *row = dwarf_getsrc_die(&unit->die, address);
  int line, column;
  if (!row || dwarf_lineno(row, &line) || dwarf_linecol(row, &column)) return 0;
  frames[0] = frame_at(&unit->die, dwarf_linesrc(row, NULL, NULL), (u32)line, (u32)column);

  const struct symbol *symbol = code_object_symbol_at(object, address);
  if (!symbol) return 1;
  if (!unit->indexed) index_functions(object, &unit->die, 0);
  unit->indexed = true;
  const Dwarf_Die *function = map_get(&object->debug_info->functions, symbol->address);
  if (!function) take_nearest_line(&unit->die, &unit->die, address, frames);
  if (!function) return frames[0].function = name_of_symbol(object, symbol), 1;

  Dwarf_Die calls[MAX_NESTING];
  u32 depth = find_calls(object->debug_info, function, address, calls), count = MIN(depth, capacity);
  take_nearest_line(&unit->die, &calls[depth - 1], address, frames);
  for (u32 i = 0; i < count; i++) {
    if (i) frames[i] = call_site_of(&unit->die, &calls[depth - i]);
    frames[i].function = or_empty(dwarf_diename(&calls[depth - i - 1]));
  }
  return count;
}

u32 code_object_locate(struct code_object *object, u64 address, struct source_frame *frames, u32 capacity) {
  if (!capacity) return 0;
  if (!object->debug_info) object->debug_info = debug_info_open(object);
  // clang writes no .debug_aranges, so each unit is asked, starting with the last that answered.
  struct debug_info *info = object->debug_info;
  for (size_t i = 0; i < info->units.count; i++) {
    struct compile_unit *unit = &info->units.items[(info->last_unit + i) % info->units.count];
    u32 count = dwarf_haspc(&unit->die, address) == 1 ? locate_in(object, unit, address, frames, capacity) : 0;
    if (!count) continue;
    info->last_unit = (size_t)(unit - info->units.items);
    return count;
  }
  return 0;
}

const char *kernel_argument_name(struct code_object *object, const struct kernel *kernel, u32 index) {
  if (*kernel->arguments[index].name) return kernel->arguments[index].name;
  struct source_frame frame;
  Dwarf_Die die, *function = code_object_locate(object, kernel->entry, &frame, 1)
                                 ? map_get(&object->debug_info->functions, kernel->entry)
                                 : NULL;
  const char *name = NULL;
  u32 count = 0;
  for (int end = !function || dwarf_child(function, &die); !end; end = dwarf_siblingof(&die, &die))
    if (dwarf_tag(&die) == DW_TAG_formal_parameter && count++ == index) name = dwarf_diename(&die);
  return count == kernel->explicit_count ? name : NULL;
}
