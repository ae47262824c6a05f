// The code objects in a file: a plain one, offload bundles (compressed or not), or a host executable, object or
// shared library with bundles in .hip_fatbin. Listing reads only headers; a code object is unpacked when asked for.
#pragma once

#include "support/error.h"

struct container_entry {
  const char *target;   // "gfx942", "gfx11-generic", ... without features such as ":xnack+"
  const char *features; // ":sramecc+:xnack-", or ""
  u32 bundle; // a host file has one for each translation unit; each has at most one entry for a target with its
              // features
  u64 size;
};

struct container;

// `bytes` is borrowed and must outlive the container, so a large file is best mapped. There is at least one entry.
struct container *container_open(const void *bytes, size_t size, struct error *error);
// For one bundle or code object whose size only its own headers tell, as HIP is given them.
struct container *container_open_unsized(const void *bytes, struct error *error);
void container_close(struct container *container);

// In the order of the file.
const struct container_entry *container_entries(const struct container *container, size_t *count);

// The entry's `size` bytes, for code_object_open. They last until the next extraction or the container's end.
const void *container_extract(struct container *container, const struct container_entry *entry, struct error *error);
