// The environment that puts our HIP library before AMD's. The library is found from the command's own place, so an
// installed tree can be moved.
#include "tools/cli/program_environment.h"

#include "loader/elf_file.h"
#include "support/alloc.h"
#include "tools/common/files.h"
#include "tools/common/text.h"

#include <errno.h>
#include <fcntl.h>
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

// The file that posix_spawnp will start, for the caller to free.
static char *find_program(const char *name) {
  char *folders = copy_text(getenv("PATH") ?: "/bin:/usr/bin"), *found = strchr(name, '/') ? copy_text(name) : NULL;
  for (char *rest = folders; rest && !found;) {
    const char *folder = strsep(&rest, ":");
    char *path = format_text("%s/%s", *folder ? folder : ".", name);
    if (is_regular_file(path) && !access(path, X_OK)) found = path;
    else free(path);
  }
  free(folders);
  return found;
}

// DT_RPATH, unlike DT_RUNPATH, is searched before LD_LIBRARY_PATH.
static bool has_rpath(const char *program) {
  struct blob blob;
  struct elf_file file;
  struct error ignored;
  bool found = false;
  if (access(program, X_OK) || !read_file(program, &blob, &ignored)) return false;
  if (elf_file_open(&file, blob.bytes, blob.size, &ignored)) {
    bool holds_kernels = false;
    for (struct elf_section section = {0}; elf_next_section(&file, &section);) {
      holds_kernels |= !strcmp(section.name, ".hip_fatbin");
      Elf64_Dyn entry;
      for (u64 at = 0; section.header.sh_type == SHT_DYNAMIC && at + sizeof entry <= section.header.sh_size;
           at += sizeof entry) {
        memcpy(&entry, file.bytes + section.header.sh_offset + at, sizeof entry);
        found |= entry.d_tag == DT_RPATH;
      }
    }
    found &= holds_kernels;
    elf_file_close(&file);
  }
  blob_free(&blob);
  return found;
}

// LD_PRELOAD is split at spaces too. So a path with one is named through a descriptor, which we hold until we exit.
static bool preload(const char *library, struct error *error) {
  if (!strchr(library, ' ')) return put_first("LD_PRELOAD", library), true;
  int file = open(library, O_RDONLY | O_CLOEXEC);
  if (file < 0) return fail(error, "cannot read %s: %s", library, strerror(errno));
  put_first("LD_PRELOAD", short_format("/proc/%d/fd/%d", getpid(), file).text);
  return true;
}

bool set_program_environment(const char *program, struct error *error) {
  char *folder = find_folder(error);
  if (!folder) return false;
  char *library = format_text("%s/" LIBRARY, folder), *python = format_text("%s/python", folder);
  bool ok = !strpbrk(folder, ":;") ||
            fail(error, "the dynamic linker cannot be given '%s': its name has a separator", folder);
  put_first("LD_LIBRARY_PATH", folder);
  put_first("PYTHONPATH", python);
  setenv("TRITON_LIBHIP_PATH", library, true);
  char *file = find_program(program);
  // Only then, since it would load our C++ runtime into programs that need a newer one.
  if (ok && file && has_rpath(file)) ok = preload(library, error);
  free(file);
  free(library);
  free(python);
  free(folder);
  return ok;
}
