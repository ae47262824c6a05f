// The options of every command, parsed from one table. To add one, add a field here and a row in options.c.
#pragma once

#include "emu/consan_emu.h"
#include "support/vec.h"
#include "tools/common/text.h"

// A command names the groups that it takes, and an option the groups that it is in.
enum option_group {
  OPTIONS_SELECT = 1 << 0,  // which code in a file
  OPTIONS_LAUNCH = 1 << 1,  // what to launch it with
  OPTIONS_BUFFERS = 1 << 2, // what to do with the buffers afterwards
  OPTIONS_CHECK = 1 << 3,   // how to run and what to look for
  OPTIONS_REPORT = 1 << 4,
  OPTIONS_JSON = 1 << 5, // --json alone
  OPTIONS_HARDWARE = 1 << 6,
  OPTIONS_PROGRAM = 1 << 7,
  OPTIONS_FAULT = 1 << 8, // --fault alone
  OPTIONS_INJECT = 1 << 9,
  OPTIONS_CAMPAIGN = 1 << 10,
  OPTIONS_LEDGER = 1 << 11,
  OPTIONS_EXPECT = 1 << 12, // --expect and its tolerances alone
  OPTIONS_TIMING = 1 << 13,
  OPTIONS_SCAN = 1 << 14, // the part of OPTIONS_CHECK that needs no launch
};

enum report_form { FORM_JSON, FORM_SARIF, FORM_JUNIT, FORM_HTML, FORM_COUNT };

typedef VEC(const char *) word_list;

// Texts point into the words that were parsed.
struct options {
  word_list operands;
  char **program; // what follows "--", ending in NULL; or NULL
  bool help, version;

  const char *kernel;
  char *target;
  const char *features; // of --target, as in ":xnack-"; or NULL

  u32 grid[3], block[3], cluster[3]; // all 0 where not given
  struct origin {
    u32 offset[3], dimensions;
  } origin;
  u32 lds, stack;
  word_list arguments;

  word_list prints, saves, expects;
  f64 rtol, atol;
  const char *save_launch, *capture;
  bool keep_buffers, timing;

  struct consan_options device;
  u32 seeds;
  u32 checked_launches, autotune_configs; // 0: all
  bool allow_no_launch;

  const char *report_paths[FORM_COUNT];
  word_list suppress;
  const char *write_baseline;
  bool quiet;

  const char *hip_library, *log;
  u32 gpu, repeat;
  f64 time_limit;

  word_list faults;
  const char *site, *fault_value, *output;
  const char *shard, *markdown, *trace_path;
  u32 trials;
  bool on_hardware;

  VEC(struct given_option {
    const struct option_row *row;
    const char *value;
  })
  given;
};

struct option_row {
  const char *name, *value_name; // value_name is NULL for a switch
  u32 groups;
  bool (*parse)(const struct option_row *row, const char *value, void *field, struct error *error);
  size_t field;
  const char *help;
  u64 least, most;            // of a number
  const char *const *choices; // the words that it takes, ending in NULL
  u32 engines;                // the one that it tunes, as a bit; or 0
  bool is_not_repeated;       // left out of a reproducing command, as it names an output or the seed
};

const struct option_row *option_at(size_t index); // NULL past the last

// `words` ends in NULL, and holds neither the program's name nor the command's. Call options_free either way.
bool options_parse(struct options *options, char **words, struct error *error);
void options_free(struct options *options);
bool option_given(const struct options *options, const char *name);
// Refuses an option that is in none of `groups`; `what` is the command, for the message.
bool options_allow(const struct options *options, u32 groups, const char *what, struct error *error);

// The command line, quoted for a shell, that runs one seed of this run again, under a schedule unless that is NULL. The
// caller frees it.
char *reproducing_command(const struct options *options, u64 seed, const char *schedule);

extern const char *const check_names[];        // by bit of enum consan_check
extern const char *const memory_model_names[]; // by enum consan_memory_model
extern const char *const engine_names[];       // by enum consan_engine
extern const char *const register_mode_names[];
