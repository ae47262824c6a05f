// --help, from the tables of commands and options.
#include "tools/cli/commands.h"

#include "tools/launch/element.h"

#include <string.h>

enum { COMMAND_WIDTH = 43, OPTION_WIDTH = 25 };

static const char guide[] =
    "\nSPEC:\n"
    "  i32=7  f32=2.5  u64=0xff  a scalar: " ELEMENT_TYPE_NAMES "\n"
    "  1024xf32  64x64xf16=FILL  a buffer; FILL is a number (default: 0), iota, random,\n"
    "                            uninitialized, @raw.bin or @a.npy\n"
    "  @a.npy                    a buffer with that file's shape, type and values\n"
    "  null  bytes=0a0b  lds=256 a null pointer; a struct by value; an OpenCL local pointer\n"
    "\nExit status:\n"
    "  0 clean   1 diagnosed   2 bad usage or input   3 hang   4 fault   5 wrong-output\n"
    "  6 timeout   7 unsupported   8 device-lost.  diff: 0 same, 1 different, 2 not comparable\n"
    "\nExamples:\n"
    "  consan-emu kernel.hsaco --grid 4\n"
    "  consan-emu reverse.hsaco --grid 4 --block 256 --arg 1024xi32 --arg 1024xi32=iota --print 0\n"
    "  consan-emu saxpy.hsaco --grid 16 --arg @y.npy --arg @x.npy --arg f32=2 --expect 0=@want.npy --rtol 1e-6\n"
    "  consan-emu app --target gfx942 --kernel 'reduce*' --grid 64 --seeds 20 --json report.json\n";

static void print_usage(FILE *out, const struct command *command) {
  struct short_text usage =
      short_format("consan-emu %s%s%s", command->name, *command->name ? " " : "", command->operands);
  if (strlen(usage.text) > COMMAND_WIDTH)
    fprintf(out, "  %s\n  %*s  %s\n", usage.text, COMMAND_WIDTH, "", command->summary);
  else fprintf(out, "  %-*s  %s\n", COMMAND_WIDTH, usage.text, command->summary);
}

static void print_option(FILE *out, const struct option_row *row) {
  struct short_text usage = short_format("%s %s", row->name, row->value_name ? row->value_name : "");
  fprintf(out, "  %-*s  %s\n", OPTION_WIDTH, usage.text, row->help);
  if (!row->choices) return;
  fprintf(out, "  %*s ", OPTION_WIDTH + 2, "");
  for (const char *const *choice = row->choices; *choice; choice++)
    fprintf(out, " %s%c", *choice, choice[1] ? ',' : '\n');
}

void print_help(FILE *out, const struct command *command) {
  bool is_general = !*command->name;
  if (is_general)
    fputs("Runs AMDGPU code on the CPU and reports races, missing waits, hangs and bad addresses.\n\n", out);
  fputs("Usage:\n", out);
  u32 groups = 0, previous = 0;
  for (size_t i = 0; command_at(i); i++) {
    if (is_general || command_at(i) == command) print_usage(out, command_at(i));
    if (is_general ? !*command_at(i)->name : command_at(i) == command) groups |= command_at(i)->option_groups;
  }
  for (size_t i = 0; option_at(i); i++) {
    const struct option_row *row = option_at(i);
    if (!(row->groups & groups)) continue;
    if (!(row->groups & previous)) fputs(previous ? "\n" : "\nOptions:\n", out);
    previous = row->groups;
    print_option(out, row);
  }
  if (is_general) fputs(guide, out);
}
