// What is done for a gang must be just what would be done for each of its waves. So generated kernels run twice: as
// usual, and beside a checker that sees every step, with no address pattern and no handler or hook of a gang. That is
// the path which the slow checker holds to the rule.
#include "emu/machine.h"
#include "tests/emu/tile_program.h"
#include "tests/loader/samples.h"

#include <unistd.h>

enum { BATCH = 40 };

struct tally {
  u64 programs, clean, racy;
  _Atomic u64 by_gangs, by_waves; // accesses of waves, in the usual runs
};

static struct tally *tally_of(void *state) { return ((struct check_context *)state)->owner; }
static void count_wave(void *state, UNUSED struct access_event *event) { tally_of(state)->by_waves++; }
static void count_gang(void *state, struct gang_access_event *event) {
  tally_of(state)->by_gangs += event->event.gang->count;
}
static void see_access(UNUSED void *state, UNUSED struct access_event *event) {}
static void see_step(UNUSED void *state, UNUSED const struct step_event *event) {}

static void print_sites(FILE *out, const struct consan_site *site, u32 count) {
  for (; count; count--, site++)
    fprintf(out, "  %s at %#lx, work %lu, workgroup %u, wave %d, lane %d\n", site->role, site->pc, site->dispatch,
            site->workgroup[0], site->wave, site->lane);
}

static void print_report(FILE *out, const struct consan_report *report) {
  fprintf(out, "outcome %d, %zu gaps\n", report->outcome, report->gap_count);
  for (size_t i = 0; i < report->dispatch_count; i++)
    fprintf(out, "%lu instructions\n", report->dispatches[i].instructions);
  for (size_t i = 0; i < report->coverage_count; i++) fprintf(out, "%lu accesses\n", report->coverage[i].checked);
  for (const struct consan_finding *finding = report->findings; finding < report->findings + report->finding_count;
       finding++) {
    fprintf(out, "%s: %s; at %ld, %lu times in %lu workgroups\n", finding->kind, finding->message, finding->offset,
            finding->count, finding->workgroups);
    print_sites(out, finding->sites, finding->site_count);
    print_sites(out, finding->chain, finding->chain_count);
  }
}

// Launches the kernel twice, the second time on other buffers and perhaps in another stream. Returns the report and a
// hash of each buffer.
static char *outcome_of(const struct sample *code, u64 seed, struct tally *tally) {
  u64 choices = hash_mix(seed), buffers[TILE_BUFFERS + 1];
  struct consan_device *device =
      consan_device_create(&(struct consan_options){.checks = choices % 8 ? CONSAN_CHECKS_DEFAULT : 0,
                                                    .same_value_races = choices / 8 % 8 == 0,
                                                    .seed = choices / 64 % 3,
                                                    .threads = tally ? 2 : 1,
                                                    .schedule = choices / 256 % 4 ? "lockstep" : "rounds"});
  watch_add(&device->watch,
            tally ? &(struct checker){.on_access = count_wave, .on_gang_access = count_gang}
                  : &(struct checker){.on_access = see_access, .after_step = see_step},
            (struct check_context){.owner = tally});
  for (u32 i = 0; i < TILE_BUFFERS; i++)
    buffers[i] = consan_allocate(device, TILE_BUFFER_BYTES, "data",
                                 i && !(choices >> (12 + 2 * i) & 3) ? CONSAN_MEMORY_UNINITIALIZED : 0);
  buffers[TILE_BUFFERS] = buffers[0];
  u32 *words = consan_bytes(device, buffers[0], TILE_BUFFER_BYTES);
  for (u32 i = 0; i < TILE_BUFFER_BYTES / 4; i++) words[i] = (u32)hash_mix(i);
  char name[32], *text;
  snprintf(name, sizeof name, "k%lu", seed);
  struct consan_kernel *kernel = consan_module_kernel(consan_module_load(device, code->bytes, code->size), name);
  for (u32 launch = 0; launch < 2; launch++)
    cr_assert(consan_queue_launch(device, launch && !(choices >> 20 & 7),
                                  &(struct consan_launch){.kernel = kernel,
                                                          .grid = {TILE_GROUPS},
                                                          .block = {choices >> 24 & 7 ? MOST_TILE_ITEMS : 200},
                                                          .arguments = buffers + launch,
                                                          .argument_bytes = TILE_BUFFERS * sizeof(u64)}),
              "%s", consan_last_error(device));
  if (!tally) kernel->program->pattern_bytes = SIZE_MAX; // so it has room for none
  consan_run(device);
  FILE *out = open_memstream(&text, &(size_t){0});
  print_report(out, consan_report(device));
  for (u32 i = 0; i < TILE_BUFFERS; i++)
    fprintf(out, "%#lx\n", fnv1a(consan_bytes(device, buffers[i], TILE_BUFFER_BYTES), TILE_BUFFER_BYTES));
  fclose(out);
  consan_device_destroy(device);
  return text;
}

static void check_batch(struct tally *tally, u64 batch) {
  static const char *const targets[] = {"gfx950", "gfx1100", "gfx1201", "gfx942", "gfx1250"};
  const struct target *target = target_named(targets[batch % COUNT_OF(targets)]);
  char path[] = "/tmp/consan-gang-XXXXXX.s";
  FILE *assembly = fdopen(mkstemps(path, 2), "w");
  for (u32 i = 0; i < BATCH; i++) generate_tile_kernel(target, batch * BATCH + i, assembly);
  fclose(assembly);
  char *command = format_text(CLANG "-w -mcpu=%s %s -o out", target->name, path);
  struct sample code = make_sample("", command);
  for (u64 seed = batch * BATCH; seed < (batch + 1) * BATCH; seed++) {
    char *together = outcome_of(&code, seed, tally), *apart = outcome_of(&code, seed, NULL);
    cr_assert(same_text(together, apart), "k%lu of %s gives\n%s\nbut wave by wave\n%s", seed, path, together, apart);
    tally->programs++;
    tally->racy += strstr(apart, "\nrace: ") != NULL;
    tally->clean += starts_with(apart, "outcome 0");
    free(together);
    free(apart);
  }
  unlink(path); // after a failure it stays, to be read
  free(code.bytes);
  free(command);
}

// CONSAN_GANG_PROGRAMS sets how many there are.
Test(gang, a_launch_gives_the_same_report_and_bytes_as_wave_by_wave) {
  const char *wanted = getenv("CONSAN_GANG_PROGRAMS");
  struct tally tally = {0};
  for (u64 batch = 0; batch < (wanted ? strtoull(wanted, NULL, 10) : 200) / BATCH; batch++) check_batch(&tally, batch);
  cr_log_info("%lu programs: %lu clean, %lu with a race; %lu accesses in gangs, and %lu not", tally.programs,
              tally.clean, tally.racy, tally.by_gangs, tally.by_waves);
  cr_assert(tally.clean > tally.programs / 8 && tally.racy > tally.programs / 8, "the programs must be of both kinds");
  cr_assert(tally.by_gangs > tally.by_waves, "gangs must make most of the accesses");
}
