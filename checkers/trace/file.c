// The frame of a trace file: its header, and its chain of checksummed chunks.
#include "checkers/trace/replayer.h"

#include <zlib.h>
#include <zstd.h>

u32 chunk_crc(u32 earlier, const struct chunk_header *header, const void *frame) {
  return (u32)crc32_z(crc32_z(earlier, (const u8 *)header, offsetof(struct chunk_header, crc)), frame,
                      header->stored_size);
}

static bool check_header(const u8 *file, size_t size, struct error *error) {
  size_t magic = strlen(TRACE_MAGIC);
  if (!size || memcmp(file, TRACE_MAGIC, MIN(size, magic)) != 0)
    return fail(error, "not a trace; --trace FILE writes one");
  if (size < TRACE_HEADER_BYTES) return fail(error, "the trace is truncated");
  u32 version;
  memcpy(&version, file + magic, sizeof version);
  return (version >= 1 && version <= TRACE_VERSION) ||
         fail(error, "the trace has format version %u, and this consan-emu reads versions 1 to %d", version,
              TRACE_VERSION);
}

static bool check_chunks(const u8 *file, size_t size, struct error *error) {
  struct chunk_header header = {0};
  for (size_t at = TRACE_HEADER_BYTES; at < size; at += sizeof header + header.stored_size) {
    u32 earlier = header.crc;
    if (size - at >= sizeof header) memcpy(&header, file + at, sizeof header);
    if (size - at < sizeof header || size - at - sizeof header < header.stored_size)
      return fail(error, "the trace is truncated or damaged: the chunk at byte %zu runs past its end", at);
    if (header.crc != chunk_crc(earlier, &header, file + at + sizeof header) || header.size > LARGEST_CHUNK)
      return fail(error, "the trace is damaged: the chunk at byte %zu has the wrong checksum", at);
  }
  return true;
}

bool replayer_read(struct replayer *replayer, const u8 *file, size_t size, struct error *error) {
  if (!check_header(file, size, error) || !check_chunks(file, size, error)) return false;
  struct chunk_header header;
  for (size_t at = TRACE_HEADER_BYTES; at < size; at += sizeof header + header.stored_size) {
    memcpy(&header, file + at, sizeof header);
    u8 *records = malloc(header.size + 1);
    if (!records) return fail(error, "no memory for a chunk of %u bytes", header.size);
    bool ok = (ZSTD_decompress(records, header.size, file + at + sizeof header, header.stored_size) == header.size ||
               fail(error, "it is no zstd frame of that size")) &&
              replayer_feed(replayer, records, header.size, error);
    free(records);
    if (!ok) return fail_within(error, "the trace is damaged in the chunk at byte %zu", at);
  }
  return replayer_summary(replayer)->has_ended || fail(error, "the trace is truncated: it lacks its last record");
}
