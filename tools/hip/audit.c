// An auditor for the dynamic linker (rtld-audit). It is asked about every library before any path is searched, so ours
// takes the place of AMD's under DT_RPATH, by a full path, and whatever LD_LIBRARY_PATH has become.
#include "tools/run/session.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define AUDIT_CALL __attribute__((visibility("default")))

static const char *last_part(const char *path) { return strrchr(path, '/') ? strrchr(path, '/') + 1 : path; }

AUDIT_CALL unsigned la_version(unsigned version) { return MIN(version, LAV_CURRENT); }

// A wheel's copy may have a hash in its name, as in libamdhip64-1a2b3c.so.6.
AUDIT_CALL char *la_objsearch(const char *name, UNUSED uintptr_t *cookie, unsigned flag) {
  static char ours[PATH_MAX];
  const char *folder = getenv(LIBRARY_FOLDER_VARIABLE), *version = strstr(last_part(name), ".so");
  if (flag != LA_SER_ORIG || !folder || !version || !starts_with(last_part(name), "libamdhip64")) return (char *)name;
  bool has_major = version[3] == '.' && version[4] >= '5' && version[4] <= '7';
  snprintf(ours, sizeof ours, "%s/libamdhip64%.*s", folder, has_major ? 5 : 3, version);
  return ours;
}

// Kernels that go straight to AMD's HSA runtime never reach us.
AUDIT_CALL unsigned la_objopen(struct link_map *map, UNUSED Lmid_t space, UNUSED uintptr_t *cookie) {
  const char *session = getenv(SESSION_VARIABLE);
  if (!session || !starts_with(last_part(map->l_name), "libhsa-runtime64")) return 0;
  char path[PATH_MAX], program[PATH_MAX] = "";
  snprintf(path, sizeof path, "%s/foreign", session);
  int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (file < 0) return 0;
  if (readlink("/proc/self/exe", program, sizeof program - 1) > 0) dprintf(file, "%s\n", last_part(program));
  close(file);
  return 0;
}
