// Through libdwfl, from the files that are mapped. It looks for no separate debug information, here or on a server.
#include "tools/hip/host_lines.h"

#include "loader/demangle.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <stdlib.h>
#include <unistd.h>

static int find_no_file(UNUSED Dwfl_Module *module, UNUSED void **data, UNUSED const char *name, UNUSED Dwarf_Addr base,
                        UNUSED const char *file, UNUSED const char *link, UNUSED GElf_Word crc, UNUSED char **path) {
  return -1;
}

struct stack_text {
  struct arena *arena;
  frame_list frames;
};

static void add_frame(struct stack_text *stack, const char *function, const char *file, u64 line) {
  // What the compiler makes of <<<...>>>.
  if (function && strstr(function, "__device_stub__")) return;
  struct report_frame frame = {
      .function = function ? demangle(stack->arena, function) : "an unnamed function", .file = file, .line = (i64)line};
  layout_copy_to(&frame, stack->arena, &frame_layout, &frame, write_utf8);
  LIST_PUSH(stack->arena, &stack->frames, frame);
}

static u64 attribute_of(Dwarf_Die *die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value;
  return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) ? 0 : value;
}

// Moves `scope` to its child that holds the address, looking through namespaces and classes.
static bool enter_scope(Dwarf_Die *scope, Dwarf_Addr address) {
  Dwarf_Die die;
  for (int end = dwarf_child(scope, &die); !end; end = dwarf_siblingof(&die, &die)) {
    Dwarf_Die inner = die;
    if (dwarf_haspc(&die, address) == 1 || (dwarf_tag(&die) == DW_TAG_namespace && enter_scope(&inner, address)))
      return *scope = inner, true;
  }
  return false;
}

static void add_source_frames(struct stack_text *stack, Dwarf_Die *unit, Dwarf_Addr address, const char *symbol) {
  enum { MOST_INLINED = 32 };
  Dwarf_Die calls[MOST_INLINED], scope = *unit;
  u32 depth = 0;
  while (depth < MOST_INLINED && enter_scope(&scope, address))
    if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine) calls[depth++] = scope;
  Dwarf_Line *row = dwarf_getsrc_die(unit, address);
  Dwarf_Files *files = NULL;
  dwarf_getsrcfiles(unit, &files, NULL);
  int line = 0;
  const char *file = row && !dwarf_lineno(row, &line) ? dwarf_linesrc(row, NULL, NULL) : NULL;
  while (depth--) {
    add_frame(stack, dwarf_diename(&calls[depth]), file, (u64)line);
    file = dwarf_filesrc(files, attribute_of(&calls[depth], DW_AT_call_file), NULL, NULL);
    line = (int)attribute_of(&calls[depth], DW_AT_call_line);
  }
  add_frame(stack, symbol, file, (u64)line);
}

frame_list host_frames(struct arena *arena, void *const *addresses, u32 count) {
  static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_linux_proc_find_elf, .find_debuginfo = find_no_file};
  static Dwfl *process;
  process = process ?: dwfl_begin(&callbacks);
  dwfl_report_begin(process);
  dwfl_linux_proc_report(process, getpid());
  dwfl_report_end(process, NULL, NULL);
  const Dwfl_Module *own = dwfl_addrmodule(process, (uintptr_t)host_frames);
  struct stack_text stack = {.arena = arena};
  LIST_OPEN(arena, &stack.frames);
  for (u32 i = 0; i < count; i++) {
    Dwarf_Addr address = (uintptr_t)addresses[i] - 1, bias = 0;
    Dwfl_Module *module = dwfl_addrmodule(process, address);
    if (!module || module == own) continue;
    const char *symbol = dwfl_module_addrname(module, address);
    if (symbol && starts_with(symbol, "__libc_start")) break;
    // clang writes no .debug_aranges, so each unit is asked.
    Dwarf_Die *unit = NULL;
    while ((unit = dwfl_module_nextcu(module, unit, &bias)) && dwarf_haspc(unit, address - bias) != 1) continue;
    if (unit) add_source_frames(&stack, unit, address - bias, symbol);
    else add_frame(&stack, symbol, NULL, 0);
    if (symbol && !strcmp(symbol, "main")) break;
  }
  return stack.frames;
}
