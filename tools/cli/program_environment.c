// The environment that puts our HIP library before AMD's. The library is found from the command's own place, so an
// installed tree can be moved.
#include "tools/cli/program_environment.h"

#include "support/alloc.h"

#include "tools/common/text.h"
#include "tools/run/session.h"

#include <string.h>
#include <unistd.h>

#define LIBRARY "libamdhip64.so"

// In the build folder, and once installed.
static const char *const places[] = {"tools/hip", HIP_FOLDER_FROM_COMMAND};

static char *find_folder(struct error *error) {
  char *command = realpath("/proc/self/exe", NULL), *folder = NULL;
  if (!command) return fail(error, "cannot find the HIP library, since /proc is not mounted"), NULL;
  *strrchr(command, '/') = '\0';
  for (size_t i = 0; !folder && i < COUNT_OF(places); i++) {
    char *path = format_text("%s/%s/" LIBRARY, command, places[i]);
    bool is_there = !access(path, R_OK);
    *strrchr(path, '/') = '\0';
    if (is_there) folder = realpath(path, NULL);
    else fail(error, "cannot find our HIP library in %s", path);
    free(path);
  }
  free(command);
  if (folder) *error->message = '\0';
  return folder;
}

static void put_first(const char *variable, const char *path) {
  const char *rest = getenv(variable) ?: "";
  char *value = format_text("%s%s%s", path, *rest ? ":" : "", rest);
  setenv(variable, value, true);
  free(value);
}

bool set_program_environment(struct error *error) {
  char *folder = find_folder(error);
  if (!folder) return false;
  char *library = format_text("%s/" LIBRARY, folder), *python = format_text("%s/python", folder);
  bool ok = !strpbrk(folder, ":;") ||
            fail(error, "the dynamic linker cannot be given '%s': its name has a separator", folder);
  put_first("LD_LIBRARY_PATH", folder);
  put_first("PYTHONPATH", python);
  setenv("TRITON_LIBHIP_PATH", library, true);
  setenv("HIP_PATH", library, true); // tinygrad opens this
  setenv(LIBRARY_FOLDER_VARIABLE, folder, true);
  char *auditor = format_text("%s/libconsan-audit.so", folder);
  if (!strstr(getenv("LD_AUDIT") ?: "", auditor)) put_first("LD_AUDIT", auditor);
  free(auditor);
  free(library);
  free(python);
  free(folder);
  return ok;
}
