// consan-emu campaign SPEC -o DIR, and consan-emu ledger DIR...
#include "tools/campaign/campaign.h"
#include "tools/campaign/ledger.h"
#include "tools/cli/commands.h"
#include "tools/report/report.h"

#include <string.h>

static int publish_ledger(const char *const *folders, size_t count, const struct options *options,
                          struct error *error) {
  const struct form {
    const char *path;
    ledger_renderer *render;
  } forms[] = {{options->report_paths[FORM_JSON], print_json},
               {options->report_paths[FORM_HTML], render_ledger_html},
               {options->markdown, render_ledger_markdown}};
  json_t *ledger = ledger_create(folders, count, error);
  bool ok = ledger, is_printed = false;
  for (const struct form *form = forms; ok && form < forms + COUNT_OF(forms); form++) {
    struct output output;
    if (!form->path || !(ok = output_open(&output, form->path, error))) continue;
    is_printed |= output.stream == stdout;
    form->render(output.stream, ledger);
    ok = output_close(&output, error);
  }
  if (ok && !is_printed) render_ledger_text(stdout, ledger);
  int status = ok ? !ledger_holds(ledger) : EXIT_BAD_INPUT;
  json_decref(ledger);
  return status;
}

static bool check_campaign_options(const struct options *options, struct error *error) {
  if (!options->output) return fail(error, "campaign needs -o DIR, a folder for its results");
  VEC_EACH (given, &options->given) {
    const struct option_row *row = given->row;
    bool is_per_run = !strcmp(row->name, "--repeat") || !strcmp(row->name, "--log");
    if (row->groups == OPTIONS_HARDWARE && (is_per_run || !options->on_hardware))
      return fail(error, "%s does not apply to campaign%s", row->name, is_per_run ? "" : " without --hardware");
    if (row->groups & (OPTIONS_JSON | OPTIONS_LEDGER) && options->shard)
      return fail(error, "%s does not apply to a shard; give it to `ledger`, with every shard's folder", row->name);
  }
  return true;
}

int campaign_command(const struct options *options, struct error *error) {
  if (!check_campaign_options(options, error)) return EXIT_BAD_INPUT;
  struct campaign campaign;
  bool ok = campaign_read(&campaign, options, error) && campaign_run(&campaign, options, error);
  campaign_free(&campaign);
  if (!ok) return EXIT_BAD_INPUT;
  return options->shard ? 0 : publish_ledger(&options->output, 1, options, error);
}

int ledger_command(const struct options *options, struct error *error) {
  return publish_ledger(options->operands.items, options->operands.count, options, error);
}
