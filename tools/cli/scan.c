// consan-emu scan PATH...: the checks of the instruction path, on every kernel of every code object that it finds.
#include "isa/target.h"
#include "support/pool.h"
#include "tools/cli/commands.h"
#include "tools/launch/code_file.h"
#include "tools/report/from_device.h"
#include "tools/report/listing.h"
#include "tools/report/publish.h"
#include "tools/report/report.h"
#include "tools/run/progress.h"

#include <elf.h>
#include <fts.h>
#include <stdatomic.h>
#include <unistd.h>

// One code object.
struct scan_item {
  const char *path;
  size_t entry;
  struct report *report;
  u64 kernels;
};

struct scan_run {
  const struct options *options;
  struct consan_options settings;
  struct report *report;
  i64 files;
  VEC(struct scan_item) items;
  atomic_size_t next, done;
  f64 next_line;
};

// What a folder holds besides code is passed over. A file with the name or the marks of GPU code is not.
static bool claims_to_be_code(const char *path, const struct blob *blob) {
  const Elf64_Ehdr *header = (const Elf64_Ehdr *)blob->bytes;
  bool is_elf = blob->size >= sizeof *header && !memcmp(blob->bytes, ELFMAG, SELFMAG);
  return ends_with(path, ".hsaco") || ends_with(path, ".co") ||
         (is_elf &&
          (header->e_machine == EM_AMDGPU || memmem(blob->bytes, blob->size, ".hip_fatbin", sizeof ".hip_fatbin")));
}

static void add_file(struct scan_run *run, const char *path, bool is_named) {
  struct blob blob;
  struct code_file file;
  struct error error;
  bool is_read = read_file(path, &blob, &error), is_code = is_named || !is_read || claims_to_be_code(path, &blob);
  if (!is_read || !code_file_adopt(&file, path, blob, &error)) {
    if (is_code) report_add_gap(run->report, NULL, "unreadable", "%s", error.message);
    return;
  }
  const char *kept = arena_text(&run->report->arena, path, strlen(path));
  run->files++;
  const char *wanted = run->options->target ? code_file_target(&file, run->options->target, &error) : NULL;
  for (size_t entry = 0; entry < file.entry_count; entry++) {
    const char *target = file.entries[entry].target;
    if (run->options->target && (!wanted || !code_file_serves(&file, entry, wanted, run->options->features))) continue;
    if (target_named(target)) VEC_PUSH(&run->items, (struct scan_item){kept, entry, NULL, 0});
    else
      report_add_gap(run->report, NULL, "unknown-target",
                     "%s holds code for %s, which we do not emulate; --target chooses among the others", path, target);
  }
  code_file_close(&file);
}

static int by_name(const FTSENT **a, const FTSENT **b) { return strcmp((*a)->fts_name, (*b)->fts_name); }

static void add_path(struct scan_run *run, const char *path) {
  FTS *tree = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name);
  if (!tree) out_of_memory();
  for (const FTSENT *node; (node = fts_read(tree));) {
    if (node->fts_info == FTS_DNR || node->fts_info == FTS_ERR || node->fts_info == FTS_NS)
      report_add_gap(run->report, NULL, "unreadable", "cannot read %s: %s", node->fts_path, strerror(node->fts_errno));
    else if (node->fts_info == FTS_F) add_file(run, node->fts_path, !node->fts_level);
    else if (!node->fts_level && node->fts_info != FTS_D && node->fts_info != FTS_DP)
      report_add_gap(run->report, NULL, "unreadable", "%s is neither a file nor a folder", path);
  }
  fts_close(tree);
}

// No wave ran, so what says which one did is left out.
static void strip_run(struct report_finding *finding, const char *path) {
  finding->path = path;
  finding->count = 1;
  finding->workgroups = (struct optional){0};
  VEC_EACH (site, &finding->sites) site->workgroup = (struct triple){0};
}

static void scan_object(const struct scan_run *run, struct scan_item *item, struct code_object *object) {
  struct consan_device *device = consan_device_create(&run->settings);
  struct consan_module *module = consan_module_load(device, object->bytes, object->size);
  bool ok = module;
  for (const struct kernel *kernel = object->kernels;
       ok && kernel < object->kernels + object->kernel_count && !interrupt_is_pending(); kernel++) {
    if (run->options->kernel && !kernel_name_matches(run->options->kernel, kernel->name, kernel->plain_name)) continue;
    struct consan_kernel *loaded = consan_module_kernel(module, kernel->name);
    ok = loaded && consan_scan(device, loaded);
    item->kernels += ok;
  }
  item->report = report_from_device(consan_report(device), &run->settings, NULL);
  if (!ok) report_add_gap(item->report, NULL, "unreadable", "%s", consan_last_error(device));
  VEC_EACH (finding, &item->report->findings) strip_run(finding, item->path);
  if (run->options->report_paths[FORM_HTML]) report_add_listings(item->report, object);
  consan_device_destroy(device);
}

static void show_count(struct scan_run *run) {
  if (!isatty(STDERR_FILENO) || seconds_now() < run->next_line) return;
  run->next_line = seconds_now() + 0.2;
  fprintf(stderr, "\r%s of %s\033[K", grouped(run->done).text, counted(run->items.count, "code object").text);
}

static void scan_items(void *context, u32 worker) {
  struct scan_run *run = context;
  struct code_file file = {0};
  for (size_t at; !interrupt_is_pending() && (at = run->next++) < run->items.count; run->done++) {
    struct scan_item *item = &run->items.items[at];
    struct error error;
    if (file.path != item->path) {
      struct blob blob;
      code_file_close(&file);
      if (!read_file(item->path, &blob, &error) || !code_file_adopt(&file, item->path, blob, &error))
        file = (struct code_file){0};
    }
    if (file.path && item->entry >= file.entry_count) fail(&error, "it has changed meanwhile");
    struct code_object *object = item->entry < file.entry_count ? code_file_object(&file, item->entry, &error) : NULL;
    if (object) scan_object(run, item, object);
    else report_add_gap(item->report = report_create(SOURCE_EMULATED), NULL, "unreadable", "%s", error.message);
    code_object_close(object);
    if (!worker) show_count(run);
  }
  code_file_close(&file);
}

static void gather_items(struct scan_run *run) {
  u64 kernels = 0;
  VEC_EACH (item, &run->items) {
    kernels += item->kernels;
    if (!item->report) continue;
    VEC_EACH (finding, &item->report->findings)
      REPORT_ADD(run->report, &run->report->findings, finding_layout, *finding);
    VEC_EACH (gap, &item->report->gaps) {
      bool is_placed = starts_with(gap->message, item->path);
      report_add_gap(run->report, gap->check, gap->name, "%s%s%s", is_placed ? "" : item->path, is_placed ? "" : ": ",
                     gap->message);
    }
    report_destroy(item->report);
  }
  run->report->scanned = ARENA_NEW(&run->report->arena, struct scan_count);
  *run->report->scanned = (struct scan_count){run->files, (i64)kernels};
  if (interrupt_is_pending()) {
    report_interrupt(run->report);
  } else if (!kernels) {
    report_add_gap(run->report, NULL, "no-kernel", "there was no kernel to scan");
  }
}

int scan_command(const struct options *options, struct error *error) {
  struct publisher publisher;
  struct scan_run run = {options, options->device, .next_line = seconds_now() + 1};
  run.settings.checks &= CONSAN_CHECK_WAIT | CONSAN_CHECK_HAZARD | CONSAN_CHECK_REGISTERS;
  run.settings.threads = 1;
  int status = EXIT_BAD_INPUT;
  if (publisher_prepare(&publisher, options, error) &&
      (!options->target || target_named(options->target) || fail_unknown_target(options->target, error))) {
    catch_interrupts();
    run.report = report_of_settings(&run.settings);
    VEC_EACH (path, &options->operands) add_path(&run, *path);
    struct pool *pool = pool_create(pool_size_for(options->device.threads));
    pool_run(pool, scan_items, &run);
    pool_destroy(pool);
    if (isatty(STDERR_FILENO)) fputs("\r\033[K", stderr);
    gather_items(&run);
    publisher_judge(&publisher, run.report);
    if (publisher_write(&publisher, run.report, error)) status = report_exit_status(run.report);
  }
  report_destroy(run.report);
  VEC_FREE(&run.items);
  publisher_free(&publisher);
  return status;
}
