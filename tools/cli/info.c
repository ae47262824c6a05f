// consan-emu info FILE: targets, kernels, arguments, resources, and the instructions that we lack.
#include "isa/program.h"
#include "tools/cli/commands.h"
#include "tools/launch/code_source.h"
#include "tools/launch/signature.h"
#include "tools/report/report.h"

#include <inttypes.h>
#include <string.h>

static void put_unsupported(json_t *object, const struct program *program) {
  json_t *by_mnemonic = json_object(), *list = json_array();
  VEC_EACH (block, &program->blocks) {
    for (const struct insn *insn = (*block)->insns; insn <= block_last(*block); insn++) {
      if (!insn->problem) continue;
      json_t *entry = json_object_get(by_mnemonic, insn->mnemonic);
      if (!entry) {
        entry = json_object();
        set_text(entry, "mnemonic", insn->mnemonic);
        set_text(entry, "pc", short_format("0x%" PRIx64, insn->address - program->object->text_address).text);
        set_text(entry, "instruction", insn->text);
        set_text(entry, "problem", insn->problem);
        json_object_set(by_mnemonic, insn->mnemonic, entry);
        json_array_append_new(list, entry);
      }
      set_number(entry, "count", number_at(entry, "count") + 1);
    }
  }
  json_decref(by_mnemonic);
  json_object_set_new(object, "unsupported", list);
  set_flag(object, "has_unknown_jumps", program->has_unknown_jumps);
}

static json_t *describe_arguments(const struct kernel *kernel) {
  json_t *list = json_array();
  for (u32 i = 0; i < kernel->explicit_count; i++) {
    const struct kernel_argument *argument = &kernel->arguments[i];
    json_t *entry = json_object();
    char *text = argument_text(kernel, i);
    set_text(entry, "declaration", text);
    free(text);
    set_text(entry, "name", argument->name);
    set_text(entry, "kind", argument->kind);
    set_number(entry, "offset", argument->offset);
    set_number(entry, "size", argument->size);
    json_array_append_new(list, entry);
  }
  return list;
}

static json_t *describe_kernel(struct code_object *code, const struct kernel *kernel) {
  json_t *object = json_object();
  set_text(object, "name", kernel->plain_name);
  set_text(object, "symbol", kernel->name);
  json_object_set_new(object, "arguments", describe_arguments(kernel));
  set_number(object, "vgprs", kernel->vgpr_count);
  set_number(object, "agprs", kernel->agpr_count);
  set_number(object, "sgprs", kernel->sgpr_count);
  set_number(object, "lds", kernel->descriptor.group_segment_fixed_size);
  set_number(object, "scratch", kernel->descriptor.private_segment_fixed_size);
  set_flag(object, "dynamic_stack", kernel->dynamic_stack);
  set_number(object, "max_block", kernel->max_block);
  if (kernel->required_block[0]) json_object_set_new(object, "block", json_triple(kernel->required_block));
  if (kernel->required_cluster[0]) json_object_set_new(object, "cluster", json_triple(kernel->required_cluster));
  if (!target_named(code->target)) return object;
  struct error error;
  struct program *program = program_create(code, kernel, 0, NULL, &error);
  if (!program) {
    set_text(object, "problem", error.message);
    return object;
  }
  set_number(object, "wave_size", program->config.lanes);
  put_unsupported(object, program);
  program_destroy(program);
  return object;
}

static json_t *describe_object(struct code_object *code, const char *pattern) {
  json_t *object = json_object(), *kernels = json_array(), *variables = json_array();
  set_text(object, "target", code->target);
  set_flag(object, "emulated", target_named(code->target));
  set_number(object, "code_object_version", code->version);
  set_text(object, "code_object", code_object_identity(code->hash).text);
  for (const struct kernel *kernel = code->kernels; kernel < code->kernels + code->kernel_count; kernel++)
    if (!pattern || kernel_name_matches(pattern, kernel->name, kernel->plain_name))
      json_array_append_new(kernels, describe_kernel(code, kernel));
  for (const struct symbol *symbol = code->symbols; symbol < code->symbols + code->symbol_count; symbol++)
    if (!symbol->is_function && symbol->address >= code->writable_address && symbol->size &&
        !starts_with(symbol->name, "__hip_cuid"))
      json_array_append_new(variables,
                            json_pack("{so sI}", "name", json_text(symbol->name), "size", (json_int_t)symbol->size));
  json_object_set_new(object, "kernels", kernels);
  json_object_set_new(object, "variables", variables);
  return object;
}

static void print_extents(const char *name, const json_t *list) {
  printf("    %s: ", name);
  JSON_EACH (extent, list) printf("%lld%c", json_integer_value(extent), extent_index < 2 ? ',' : '\n');
}

static void print_resources(const json_t *kernel) {
  printf("    ");
  if (number_at(kernel, "wave_size")) printf("wave%" PRId64 ", ", number_at(kernel, "wave_size"));
  printf("%" PRId64 " VGPRs, ", number_at(kernel, "vgprs"));
  if (number_at(kernel, "agprs")) printf("%" PRId64 " of them AGPRs, ", number_at(kernel, "agprs"));
  printf("%" PRId64 " SGPRs, %" PRId64 " bytes of LDS, %" PRId64 " of scratch%s\n", number_at(kernel, "sgprs"),
         number_at(kernel, "lds"), number_at(kernel, "scratch"),
         flag_at(kernel, "dynamic_stack") ? " and a dynamic stack" : "");
  const json_t *block = json_object_get(kernel, "block"), *cluster = json_object_get(kernel, "cluster");
  if (block) print_extents("block", block);
  else printf("    block: up to %" PRId64 " work-items\n", number_at(kernel, "max_block"));
  if (cluster) print_extents("cluster", cluster);
}

static void print_kernel(const json_t *kernel) {
  printf("\n  kernel %s\n", text_at(kernel, "name"));
  if (!text_is(kernel, "name", text_at(kernel, "symbol"))) printf("    symbol: %s\n", text_at(kernel, "symbol"));
  print_resources(kernel);
  JSON_EACH (argument, json_object_get(kernel, "arguments")) {
    printf("    argument %zu: %s (%s at offset %" PRId64 ")\n", argument_index, text_at(argument, "declaration"),
           counted((u64)number_at(argument, "size"), "byte").text, number_at(argument, "offset"));
  }
  const json_t *unsupported = json_object_get(kernel, "unsupported");
  JSON_EACH (entry, unsupported) {
    printf("    unsupported: %s, %s, first at .text+%s (%s)\n", text_at(entry, "mnemonic"),
           counted((u64)number_at(entry, "count"), "time").text, text_at(entry, "pc"), text_at(entry, "problem"));
  }
  if (*text_at(kernel, "problem")) printf("    cannot run: %s\n", text_at(kernel, "problem"));
  if (flag_at(kernel, "has_unknown_jumps")) puts("    code behind its indirect jumps is decoded only when it runs");
  else if (unsupported && !json_array_size(unsupported)) puts("    we have every instruction that it uses");
}

static void print_object(const json_t *object) {
  json_t *safe = json_rewritten(object, write_printable);
  printf("%s%s: code object v%" PRId64 ", %s, %s\n", text_at(safe, "target"),
         flag_at(safe, "emulated") ? "" : " (not emulated)", number_at(safe, "code_object_version"),
         text_at(safe, "code_object"), counted(length_at(safe, "kernels"), "kernel").text);
  JSON_EACH (variable, json_object_get(safe, "variables")) {
    printf("  variable %s (%s)\n", text_at(variable, "name"), counted((u64)number_at(variable, "size"), "byte").text);
  }
  JSON_EACH (kernel, json_object_get(safe, "kernels")) print_kernel(kernel);
  json_decref(safe);
}

// Prints each object as it is read, or adds it to `objects`. An old or damaged one does not hide the others.
static bool describe_file(struct code_file *file, const struct options *options, json_t *objects, struct error *error) {
  const char *target = options->target ? code_file_target(file, options->target, error) : NULL;
  if (options->target && !target) return false;
  size_t described = 0, unreadable = 0;
  for (size_t i = 0; i < file->entry_count && !ferror(stdout); i++) {
    if (target && strcmp(file->entries[i].target, target) != 0) continue;
    struct code_object *code = code_file_object(file, i, error);
    if (!code) {
      if (!unreadable++ && file->entry_count > 1)
        tell("warning", "%s (for %s)", error->message, file->entries[i].target);
      continue;
    }
    json_t *object = describe_object(code, options->kernel);
    code_object_close(code);
    if (!options->kernel || length_at(object, "kernels")) {
      if (described++ && !objects) putchar('\n');
      if (objects) json_array_append(objects, object);
      else print_object(object);
    }
    json_decref(object);
  }
  if (unreadable > 1) tell("warning", "%s cannot be read", counted(unreadable, "code object").text);
  return described || (!unreadable && fail(error, "no kernel in %s matches '%s'", file->path, options->kernel));
}

int info_command(const struct options *options, struct error *error) {
  struct code_source source;
  const char *path = options->report_paths[FORM_JSON];
  json_t *document = json_document("consan-emu-info", 1);
  if (path) json_object_set_new(document, "code_objects", json_array());
  bool ok = code_source_open(&source, options->operands.items[0], error) &&
            describe_file(&source.file, options, json_object_get(document, "code_objects"), error) &&
            (!path || write_json(path, document, error));
  json_decref(document);
  code_source_close(&source);
  return ok ? 0 : EXIT_BAD_INPUT;
}
