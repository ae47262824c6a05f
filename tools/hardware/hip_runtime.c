// Finds the machine's HIP runtime.
#include "tools/hardware/hip_runtime.h"

#include "support/alloc.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

static const char *const names[] = {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so"};

// Keeps the first reason why a library that is there does not load.
static void *open_in(const char *folder, struct error *error) {
  void *library = NULL;
  for (size_t i = 0; !library && i < COUNT_OF(names); i++) {
    char *path = format_text("%s%s%s", folder, *folder ? "/" : "", names[i]);
    library = dlopen(path, RTLD_NOW);
    if (!library && *folder && !*error->message && !access(path, F_OK)) fail(error, "%s", dlerror());
    free(path);
  }
  return library;
}

// A folder that the user named wins, even over a newer version elsewhere. If its library is broken, no other will do.
static void *find_library(struct error *error) {
  if (dlsym(RTLD_DEFAULT, "hipModuleLaunchKernel")) return dlopen(NULL, RTLD_NOW); // preloaded
  const char *search = getenv("LD_LIBRARY_PATH"), *rocm = getenv("ROCM_PATH");
  char *folders = format_text("%s:%s%s", search ? search : "", rocm ? rocm : "", rocm ? "/lib" : "");
  void *library = NULL;
  *error->message = 0;
  for (char *rest = folders; rest && !library && !*error->message;) {
    const char *folder = strsep(&rest, ":");
    if (*folder) library = open_in(folder, error);
  }
  free(folders);
  if (!library && !*error->message) library = open_in("/opt/rocm/lib", error);
  if (!library && !*error->message) library = open_in("", error);
  if (!library && !*error->message)
    fail(error,
         "no GPU: there is no HIP runtime (libamdhip64.so) in LD_LIBRARY_PATH, ROCM_PATH, /opt/rocm or the system");
  return library;
}

bool hip_runtime_open(struct hip_runtime *hip, const char *path, struct error *error) {
  void *library = path ? dlopen(path, RTLD_NOW) : find_library(error);
  if (!library) return path && fail(error, "cannot open the HIP runtime: %s", dlerror());
#define FIND(name, ...) hip->name = (__typeof__(hip->name))dlsym(library, #name);
#define NEED(name, ...)                                                                                                \
  if (!hip->name) return fail(error, "the HIP runtime has no " #name);
  HIP_NEEDED_CALLS(FIND)
  HIP_OPTIONAL_CALLS(FIND)
  HIP_LATER_CALLS(FIND)
  FIND(hipGetErrorName, unsigned)
  HIP_NEEDED_CALLS(NEED)
  Dl_info found;
  hip->path = dladdr((void *)hip->hipMalloc, &found) ? found.dli_fname : "";
  return true;
}
