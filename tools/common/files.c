// Reading the files that users name, and writing files whole or not at all.
#include "tools/common/files.h"

#include "support/alloc.h"
#include "tools/common/input_limits.h"
#include "tools/common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool blob_allocate(struct blob *blob, u64 size, struct error *error) {
  *blob = (struct blob){.bytes = calloc(1, MAX(size, 1)), .size = size};
  return blob->bytes || fail(error, "not enough memory for %s", counted(size, "byte").text);
}

bool blob_copy(struct blob *blob, const void *bytes, u64 size, struct error *error) {
  if (!blob_allocate(blob, size, error)) return false;
  if (size) memcpy(blob->bytes, bytes, size);
  return true;
}

bool blob_from_hex(const char *hex, struct blob *blob, struct error *error) {
  size_t digits = strspn(hex, "0123456789abcdefABCDEF");
  if (hex[digits] || digits % 2) return fail(error, "write two hexadecimal digits for each byte, in memory order");
  if (!blob_allocate(blob, digits / 2, error)) return false;
  for (size_t i = 0; i < blob->size; i++) blob->bytes[i] = (u8)strtoul((char[3]){hex[2 * i], hex[2 * i + 1]}, NULL, 16);
  return true;
}

void blob_narrow(struct blob *blob, size_t first, size_t size) {
  *blob = (struct blob){blob->bytes + first, size, blob->skipped + first, blob->mapped};
}

void blob_free(struct blob *blob) {
  if (blob->mapped) munmap(blob->bytes - blob->skipped, blob->mapped);
  else if (blob->bytes) free(blob->bytes - blob->skipped);
  *blob = (struct blob){0};
}

static bool fail_errno(struct error *error) { return fail(error, "%s", strerror(errno)); }

static bool read_stream(int file, struct blob *blob, struct error *error) {
  size_t capacity = 0;
  for (;;) {
    if (blob->size == capacity) {
      if (capacity >= MAX_STREAM_BYTES)
        return fail(error, "more than %llu GiB, the limit for a pipe", MAX_STREAM_BYTES >> 30);
      capacity = MAX(capacity * 2, 1 << 16);
      u8 *larger = realloc(blob->bytes, capacity);
      if (!larger) return fail_errno(error);
      blob->bytes = larger;
    }
    ssize_t got = read(file, blob->bytes + blob->size, capacity - blob->size);
    if (got == 0) return true;
    if (got > 0) blob->size += (size_t)got;
    else if (errno != EINTR) return fail_errno(error);
  }
}

static bool read_open_file(int file, struct blob *blob, struct error *error) {
  struct stat status;
  if (fstat(file, &status)) return fail_errno(error);
  if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode)) return fail(error, "it is a device, not a file");
  size_t size = (size_t)status.st_size;
  if (size > MAX_FILE_BYTES) return fail(error, "it is larger than the limit of %llu GiB", MAX_FILE_BYTES >> 30);
  void *mapping = S_ISREG(status.st_mode) ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
  if (mapping == MAP_FAILED) return read_stream(file, blob, error);
  *blob = (struct blob){.bytes = mapping, .size = size, .mapped = size};
  return true;
}

bool read_file(const char *path, struct blob *blob, struct error *error) {
  *blob = (struct blob){0};
  int file = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
  bool ok = file < 0 ? fail_errno(error) : read_open_file(file, blob, error);
  if (file >= 0) close(file);
  if (!ok) blob_free(blob);
  return ok || fail_within(error, "cannot read %s", path);
}

// PowerShell's ">" writes UTF-16, with a byte-order mark.
bool decode_text(const struct blob *bytes, struct blob *text, struct error *error) {
  *text = (struct blob){0};
  if (bytes->size > MAX_TEXT_BYTES)
    return fail(error, "it is larger than the limit of %llu GiB for text", MAX_TEXT_BYTES >> 30);
  const char *start = bytes->size ? (const char *)bytes->bytes : "";
  // No UTF-8 holds the bytes of UTF-16's byte-order mark.
  if (bytes->size < 2 || (u8)start[0] < 0xfe) {
    size_t mark = bytes->size >= 3 && !memcmp(start, "\xef\xbb\xbf", 3) ? 3 : 0;
    if (!blob_allocate(text, bytes->size - mark + 1, error)) return false;
    memcpy(text->bytes, start + mark, --text->size);
    return true;
  }
  if (!blob_allocate(text, bytes->size * 2, error)) return false;
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  char *from = (char *)start, *to = (char *)text->bytes;
  size_t left = bytes->size, room = text->size - 1;
  bool ok = (intptr_t)converter != -1 && iconv(converter, &from, &left, &to, &room) != (size_t)-1;
  if ((intptr_t)converter != -1) iconv_close(converter);
  text->size -= room + 1;
  if (!ok) blob_free(text);
  return ok || fail(error, "it is neither UTF-8 nor UTF-16");
}

char *read_text(const char *path, struct error *error) {
  struct blob blob;
  if (!read_file(path, &blob, error)) return NULL;
  struct blob text;
  if (!decode_text(&blob, &text, error)) fail_within(error, "cannot read %s", path);
  blob_free(&blob);
  return (char *)text.bytes;
}

static bool fail_to_write(const char *path, struct error *error) {
  return fail(error, "cannot write %s: %s", strcmp(path, "-") ? path : "to standard output",
              strerror(errno ? errno : EIO));
}

// /dev/stdout may stand for a regular file that the shell has open.
bool is_standard_output(const char *path) { return !strcmp(path, "-") || !strcmp(path, "/dev/stdout"); }

static _Thread_local const char *unfinished;

void discard_unfinished_output(void) {
  if (unfinished) unlink(unfinished);
}

bool flush_standard_output(struct error *error) {
  return (!fflush(stdout) && !ferror(stdout)) || fail_to_write("-", error);
}

bool output_open(struct output *output, const char *path, struct error *error) {
  *output = (struct output){.path = path};
  struct stat status;
  bool exists = !stat(path, &status);
  if (is_standard_output(path)) {
    output->stream = stdout;
  } else if (exists && !S_ISREG(status.st_mode)) {
    output->stream = fopen(path, "we");
  } else {
    output->destination = realpath(path, NULL); // so that a symbolic link stays one
    if (!output->destination) output->destination = copy_text(path);
    int folder_length = (int)(last_path_part(output->destination) - output->destination);
    output->temporary = format_text("%.*s.consan-emu-%d.tmp", folder_length, output->destination, gettid());
    unlink(output->temporary);
    output->stream = fopen(output->temporary, "wxe");
    if (output->stream && exists) fchmod(fileno(output->stream), status.st_mode & 0777);
  }
  unfinished = output->stream ? output->temporary : NULL;
  if (output->stream) return true;
  fail_to_write(path, error);
  free(output->destination);
  free(output->temporary);
  return false;
}

bool output_close(struct output *output, struct error *error) {
  bool ok = !fflush(output->stream) && !ferror(output->stream);
  if (output->stream != stdout) ok &= !fclose(output->stream);
  if (ok && output->temporary) ok = !rename(output->temporary, output->destination);
  if (!ok) fail_to_write(output->path, error);
  if (!ok && output->temporary) unlink(output->temporary);
  unfinished = NULL;
  free(output->destination);
  free(output->temporary);
  return ok;
}

bool write_file(const char *path, const void *bytes, size_t size, struct error *error) {
  struct output output;
  if (!output_open(&output, path, error)) return false;
  fwrite(bytes, 1, size, output.stream);
  return output_close(&output, error);
}

char *folder_of(const char *path) { return format_text("%.*s.", (int)(last_path_part(path) - path), path); }

bool check_writable(const char *path, struct error *error) {
  if (is_standard_output(path)) return true;
  struct stat status;
  if (!stat(path, &status) && !S_ISREG(status.st_mode)) {
    errno = EISDIR;
    return !S_ISDIR(status.st_mode) || fail_to_write(path, error);
  }
  char *folder = folder_of(path);
  bool ok = !access(folder, W_OK | X_OK) || fail_to_write(path, error);
  free(folder);
  return ok;
}

static bool is_one_node(const char *path, const char *other, mode_t type) {
  struct stat a, b;
  return !stat(path, &a) && !stat(other, &b) && (a.st_mode & S_IFMT) == type && a.st_dev == b.st_dev &&
         a.st_ino == b.st_ino;
}

bool is_same_file(const char *path, const char *other) { return is_one_node(path, other, S_IFREG); }
bool is_same_folder(const char *path, const char *other) { return is_one_node(path, other, S_IFDIR); }

bool is_regular_file(const char *path) {
  struct stat status;
  return !stat(path, &status) && S_ISREG(status.st_mode);
}

bool make_folders(const char *path, struct error *error) {
  char *part = copy_text(path);
  for (char *slash = part; *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
    *slash = '\0';
    mkdir(part, 0777);
  }
  free(part);
  struct stat status;
  if ((mkdir(path, 0777) && errno != EEXIST) || stat(path, &status)) return fail_to_write(path, error);
  if (!S_ISDIR(status.st_mode)) return fail(error, "%s is not a folder", path);
  return !access(path, W_OK) || fail_to_write(path, error);
}
