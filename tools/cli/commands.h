// The commands of consan-emu. To add one, declare it here and give it a row in commands.c.
#pragma once

#include "tools/options/options.h"
#include "tools/report/model.h"

// Returns the exit status. With EXIT_BAD_INPUT, `error` says why.
typedef int command_function(const struct options *options, struct error *error);

struct command {
  const char *name; // "" for the one that needs none
  const char *operands, *summary;
  command_function *run;
  u32 option_groups;
  u32 least_operands, most_operands;
};

const struct command *command_at(size_t index); // NULL past the last

// All that follows the check of the CPU. `words` follow the program's name.
int run_command_line(char **words);

void print_help(FILE *out, const struct command *command);

// After a run that needs a seed to be seen again.
void tell_how_to_repeat(const struct options *options, const struct report *report, u64 seed);

command_function run_command, program_command, info_command, isa_command, hardware_command, diff_command;
command_function sites_command, inject_command, campaign_command, ledger_command, replay_command, scan_command;
