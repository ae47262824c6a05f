// A FILE on the command line: its code objects, and the choice of a target and a kernel among them.
#pragma once

#include "loader/code_object.h"
#include "loader/container.h"
#include "tools/common/files.h"

struct code_file {
  const char *path;
  struct blob blob;
  struct container *container;
  const struct container_entry *entries;
  size_t entry_count;
};

bool code_file_adopt(struct code_file *file, const char *path, struct blob blob, struct error *error); // takes `blob`
void code_file_close(struct code_file *file);
struct code_object *code_file_object(struct code_file *file, size_t entry, struct error *error);

// The file's own name for the target that serves `wanted`, which may be NULL where the file has only one.
const char *code_file_target(const struct code_file *file, const char *wanted, struct error *error);

// Whether an entry is its bundle's build for one of the file's targets with `features`, such as ":xnack-" or NULL.
bool code_file_serves(const struct code_file *file, size_t entry, const char *target, const char *features);

// The one kernel that `target` and `pattern` leave; either may be NULL. The caller closes *object.
const struct kernel *code_file_kernel(struct code_file *file, const char *target, const char *features,
                                      const char *pattern,

                                      struct code_object **object, struct error *error);

// `pattern` is a mangled name, a plain one with or without its parameters, template arguments or scopes, or a glob.
bool kernel_name_matches(const char *pattern, const char *symbol, const char *plain_name);

// "GFX942", "gfx942:xnack-" and "amdgcn-amd-amdhsa--gfx942" are all "gfx942". The caller frees it.
char *canonical_target(const char *text);
bool fail_unknown_target(const char *name, struct error *error);
