// --print, --save and --expect: the buffers that a command line selects, and what it wants done with them.
#include "tools/run/selection.h"

#include "tools/launch/npy.h"
#include "tools/launch/signature.h"
#include "tools/options/outputs.h"

#include <string.h>

// A device variable joins the launch's buffers when an option first names it.
static void add_variable(struct launch *launch, const char *name) {
  struct buffer_view view;
  struct error ignored;
  const struct symbol *symbol = code_object_symbol_named(launch->object, name);
  if (!symbol || symbol->is_function || launch_select(launch, name, &view, &ignored)) return;
  struct shape shape = shape_of_bytes(symbol->size);
  if (symbol->size % 4 == 0) shape = (struct shape){element_type_named("i32"), 1, {symbol->size / 4}};
  launch_add_buffer(launch, (struct buffer){copy_text(name), true, shape, .fill.kind = FILL_AS_LOADED});
}

// Splits N=VALUE, or takes N alone if `value` is NULL.
static char *selector_of(const char *text, const char **value) {
  size_t length = value ? strcspn(text, "=") : strlen(text);
  if (value) *value = text[length] ? text + length + 1 : "";
  return format_text("%.*s", (int)length, text);
}

static bool check_selection(struct launch *launch, const char *option, const char *text, const char **value,
                            struct buffer_view *view, struct error *error) {
  char *selector = selector_of(text, value);
  add_variable(launch, selector);
  bool ok = value && !**value ? fail(error, "write it as N=%s", strcmp(option, "--save") ? "FILL" : "FILE")
                              : launch_select(launch, selector, view, error);
  free(selector);
  if (ok) return true;
  fail_within(error, "%s %s", option, text);
  return fail_with_signature(launch->kernel, error);
}

static bool add_expectations(struct launch *launch, const struct options *options, struct error *error) {
  VEC_EACH (text, &options->expects) {
    struct expectation expectation = {0};
    const char *fill;
    if (!check_selection(launch, "--expect", *text, &fill, &expectation.view, error)) return false;
    struct shape shape = view_shape(launch, expectation.view);
    if (!fill_parse(fill, &shape, &expectation.fill, error)) return fail_within(error, "--expect %s", *text);
    if (!fill_has_values(&expectation.fill)) return fail(error, "--expect %s: that gives no values to expect", *text);
    VEC_PUSH(&launch->expectations, expectation);
  }
  VEC_EACH (expectation, &launch->expectations) {
    if (option_given(options, "--rtol")) expectation->rtol = options->rtol;
    if (option_given(options, "--atol")) expectation->atol = options->atol;
  }
  return true;
}

bool select_buffers(struct launch *launch, const struct options *options, struct error *error) {
  bool ok = true;
  struct buffer_view view;
  const char *file;
  VEC_EACH (text, &options->prints) ok = ok && check_selection(launch, "--print", *text, NULL, &view, error);
  VEC_EACH (text, &options->saves) ok = ok && check_selection(launch, "--save", *text, &file, &view, error);
  return ok && add_expectations(launch, options, error);
}

bool deliver_buffers(const struct launch *launch, const struct launch_memory *memory, const struct options *options,
                     struct error *error) {
  struct buffer_view view;
  VEC_EACH (text, &options->saves) {
    const char *path;
    char *selector = selector_of(*text, &path);
    bool ok = launch_select(launch, selector, &view, error);
    free(selector);
    if (!ok) return false;
    struct shape shape = view_shape(launch, view);
    if (!array_save(path, &shape, view_bytes(memory, view), error)) return false;
  }
  FILE *out = standard_output_is_taken(options) ? stderr : stdout;
  VEC_EACH (text, &options->prints) {
    if (!launch_select(launch, *text, &view, error)) return false;
    struct shape shape = view_shape(launch, view);
    char *type = shape_text(&shape);
    write_printable(out, launch->buffers.items[view.buffer].name);
    fprintf(out, ": %s\n", type);
    free(type);
    array_print(out, &shape, view_bytes(memory, view));
  }
  return flush_standard_output(error);
}
