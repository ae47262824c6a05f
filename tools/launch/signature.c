// What is known of a kernel's explicit arguments, from its metadata or else from its demangled name.
#include "tools/launch/signature.h"

#include "support/alloc.h"

#include <string.h>

enum argument_class argument_class_of(const struct kernel_argument *argument) {
  if (!strcmp(argument->kind, "by_value")) return ARGUMENT_VALUE;
  if (!strcmp(argument->kind, "global_buffer") && argument->size == 8) return ARGUMENT_BUFFER;
  return !strcmp(argument->kind, "dynamic_shared_pointer") && argument->size == 4 ? ARGUMENT_LDS : ARGUMENT_OTHER;
}

static int nesting_step(char c) { return (c == '(' || c == '<') - (c == ')' || c == '>'); }

// Where the bracketed group that ends a name starts, or the name's end if it ends in no `closer`.
static const char *last_group(const char *name, const char *end, char closer) {
  if (end == name || end[-1] != closer) return end;
  int depth = 0;
  for (const char *c = end; c > name;)
    if (!(depth += nesting_step(*--c))) return c;
  return end;
}

char *short_kernel_name(const char *plain_name, bool with_templates) {
  const char *name = plain_name + (starts_with(plain_name, "void ") ? strlen("void ") : 0);
  const char *end = last_group(name, name + strlen(name), ')');
  if (!with_templates) end = last_group(name, end, '>');
  return format_text("%.*s", (int)(end - name), name);
}

// The type of a C++ kernel's parameter, or "" unless the name has one parameter for each argument.
static char *parameter_type(const struct kernel *kernel, u32 index) {
  const char *name = kernel->plain_name, *end = name + strlen(name), *start = last_group(name, end, ')');
  const char *found = "";
  int depth = 0, length = 0;
  u32 count = 0;
  for (const char *c = start; c < end; c++) {
    depth += nesting_step(*c);
    if (depth && (depth > 1 || *c != ',')) continue;
    start += 1 + (start[1] == ' ');
    if (count++ == index) found = start, length = (int)(c - start);
    start = c;
  }
  return format_text("%.*s", count == kernel->explicit_count ? length : 0, found);
}

static char *type_text(const struct kernel *kernel, u32 index) {
  const char *stated = kernel->arguments[index].type_name;
  return *stated ? copy_text(stated) : parameter_type(kernel, index);
}

const struct element_type *argument_element_type(const struct kernel *kernel, u32 index) {
  char *text = type_text(kernel, index);
  static const char *const endings[] = {"*", " const", " volatile", " AS"};
  for (size_t i = 0; i < COUNT_OF(endings); i++) {
    char *ending = strstr(text, endings[i]);
    if (ending) *ending = 0;
  }
  const struct element_type *type = element_type_of_c(text);
  free(text);
  return type;
}

char *argument_text(const struct kernel *kernel, u32 index) {
  const struct kernel_argument *argument = &kernel->arguments[index];
  char *type = type_text(kernel, index);
  struct text_stream stream;
  FILE *out = text_begin(&stream);
  enum argument_class class = argument_class_of(argument);
  if (class == ARGUMENT_LDS) fprintf(out, "local %s", *type ? type : "pointer");
  else if (*type) fputs(type, out);
  else if (class == ARGUMENT_VALUE) fprintf(out, "%u-byte value", argument->size);
  else fputs(class == ARGUMENT_BUFFER ? "buffer" : argument->kind, out);
  if (*argument->name) fprintf(out, " %s", argument->name);
  free(type);
  return text_end(&stream);
}

static char *kernel_signature(const struct kernel *kernel) {
  struct text_stream stream;
  FILE *out = text_begin(&stream);
  char *name = short_kernel_name(kernel->plain_name, true);
  fprintf(out, "%s(", name);
  free(name);
  for (u32 i = 0; i < kernel->explicit_count; i++) {
    char *argument = argument_text(kernel, i);
    fprintf(out, "%s%s", i ? ", " : "", argument);
    free(argument);
  }
  fputc(')', out);
  return text_end(&stream);
}

bool fail_with_signature(const struct kernel *kernel, struct error *error) {
  struct error cause = *error;
  char *signature = kernel_signature(kernel);
  fail(error, "%s\nthe kernel is %s", cause.message, signature);
  free(signature);
  return false;
}
