// The table of commands, and what is done before and after each.
#include "tools/cli/commands.h"

#include "tools/options/outputs.h"
#include "tools/report/report.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#define LAUNCH_OPTIONS (OPTIONS_SELECT | OPTIONS_LAUNCH | OPTIONS_BUFFERS | OPTIONS_REPORT)
#define RUN_OPTIONS (LAUNCH_OPTIONS | OPTIONS_CHECK | OPTIONS_TIMING)

// In the order of --help. The first is chosen where no other is named.
// clang-format off
static const struct command commands[] = {
  {"", "FILE --grid X[,Y[,Z]]", "run one kernel", run_command, RUN_OPTIONS, 1, 1},
  {"", "LAUNCH.json", "run a saved launch", run_command, RUN_OPTIONS, 1, 1},
  {"", "[options] -- PROGRAM [ARG...]", "run a HIP program or a Triton script", program_command,
   OPTIONS_SELECT | OPTIONS_PROGRAM | OPTIONS_CHECK | OPTIONS_REPORT, 0, 0},
    {"scan", "PATH...", "waits, hazards and registers on every path, with no launch", scan_command,
   OPTIONS_SELECT | OPTIONS_SCAN | OPTIONS_REPORT, 1, UINT32_MAX},
  {"info", "FILE", "targets, kernels, arguments, resources, instructions we lack", info_command,
   OPTIONS_SELECT | OPTIONS_JSON, 1, 1},
  {"isa", "TARGET", "each supported mnemonic, and whether it is exact", isa_command, 0, 1, 1},
  {"sites", "FILE", "a line per fault site, its identity first", sites_command,
   OPTIONS_SELECT | OPTIONS_FAULT | OPTIONS_JSON, 1, 1},
  {"inject", "FILE --fault KIND --site ID -o OUT", "write a code object with one fault", inject_command,
   OPTIONS_FAULT | OPTIONS_INJECT, 1, 1},
  {"hardware", "LAUNCH.json --json FILE", "the same launch through a real HIP runtime", hardware_command,
   LAUNCH_OPTIONS | OPTIONS_HARDWARE, 1, 1},
  {"diff", "A B", "two reports, or a report and a ConSan log", diff_command, OPTIONS_JSON, 2, 2},
  {"campaign", "SPEC.json|LAUNCH.json -o DIR", "inject each fault in turn, and record what notices", campaign_command,
   OPTIONS_SELECT | OPTIONS_LAUNCH | OPTIONS_EXPECT | OPTIONS_CHECK | OPTIONS_FAULT | OPTIONS_CAMPAIGN |
     OPTIONS_HARDWARE | OPTIONS_JSON | OPTIONS_LEDGER,
   1, 1},
  {"ledger", "DIR...", "merge and judge the results of campaigns", ledger_command, OPTIONS_JSON | OPTIONS_LEDGER, 1,
   UINT32_MAX},
  {"replay", "TRACE", "the record-replay engine, offline", replay_command, OPTIONS_REPORT, 1, 1},
};
// clang-format on

const struct command *command_at(size_t index) { return index < COUNT_OF(commands) ? &commands[index] : NULL; }

_Noreturn void out_of_memory(void) {
  static const char message[] = "consan-emu: error: out of memory\n";
  discard_unfinished_output();
  UNUSED ssize_t written = write(STDERR_FILENO, message, sizeof message - 1);
  _exit(EXIT_BAD_INPUT);
}

static void drop_first(word_list *words) {
  memmove((void *)words->items, (void *)(words->items + 1), --words->count * sizeof *words->items);
}

// Takes the command's name off the operands.
static const struct command *choose_command(struct options *options) {
  word_list *operands = &options->operands;
  for (const struct command *command = commands; command < commands + COUNT_OF(commands); command++) {
    if (!operands->count && options->program && command->run == program_command) return command;
    if (!operands->count || !*command->name || strcmp(command->name, operands->items[0]) != 0) continue;
    drop_first(operands);
    return command;
  }
  return commands;
}

static bool check_usage(const struct command *command, const struct options *options, struct error *error) {
  size_t count = options->operands.count;
  const char *space = *command->name ? " " : "", *first = count ? options->operands.items[0] : "";
  if (command->run == program_command) return options_allow(options, command->option_groups, "a program", error);
  if (!*command->name && count > 1 && access(first, F_OK))
    return fail(error, "'%s' is neither a command nor a file; --help lists the commands", first);
  if (count > command->most_operands)
    return fail(error, "unexpected '%s'\nusage: consan-emu %s%s%s", options->operands.items[command->most_operands],
                command->name, space, command->operands);
  if (count < command->least_operands || options->program)
    return fail(error, "usage: consan-emu %s%s%s\n--help says more", command->name, space, command->operands);
  return options_allow(options, command->option_groups, *command->name ? command->name : "a run of one kernel", error);
}

static int dispatch(struct options *options, struct error *error) {
  if (options->operands.count && !strcmp(options->operands.items[0], "help") && access("help", F_OK)) {
    drop_first(&options->operands);
    options->help = true;
  }
  const struct command *command = choose_command(options);
  if (options->version) printf("consan-emu %s\n", consan_version());
  else if (options->help) print_help(stdout, command);
  else if (!check_usage(command, options, error) || !check_outputs(options, error)) return EXIT_BAD_INPUT;
  else return command->run(options, error);
  return 0;
}

// Unlike SIG_IGN, a handler is not passed on to the programs that we start.
static void let_the_write_fail(UNUSED int number) {}

int run_command_line(char **words) {
  json_set_alloc_funcs(allocate_raw, free);
  signal(SIGPIPE, let_the_write_fail);
  signal(SIGXFSZ, let_the_write_fail);
  if (!*words) {
    print_help(stderr, commands);
    return EXIT_BAD_INPUT;
  }
  struct options options;
  struct error error = {""};
  int status = options_parse(&options, words, &error) ? dispatch(&options, &error) : EXIT_BAD_INPUT;
  if (status != EXIT_BAD_INPUT && !flush_standard_output(&error)) status = EXIT_BAD_INPUT;
  if (status == EXIT_BAD_INPUT && *error.message) tell("error", "%s", error.message);
  options_free(&options);
  return status;
}
