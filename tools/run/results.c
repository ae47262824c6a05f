// A launch's memory on some device: how it starts, and what the report says of it afterwards.
#include "tools/run/results.h"

#include "support/hash.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

struct launch_memory launch_memory_create(const struct launch *launch) {
  size_t count = launch->buffers.count;
  return (struct launch_memory){allocate(count * sizeof(u64)), (u8 **)allocate(count * sizeof(u8 *))};
}

void launch_memory_free(struct launch_memory *memory) {
  free(memory->addresses);
  free((void *)memory->bytes);
}

void launch_memory_fill(const struct launch_memory *memory, const struct launch *launch, u32 buffer) {
  const struct buffer *source = &launch->buffers.items[buffer];
  if (source->is_variable || fill_writes(&source->fill))
    fill_write(&source->fill, &source->shape, buffer, memory->bytes[buffer]);
  pointers_store(&source->pointers, memory->addresses, memory->bytes[buffer]);
}

bool launch_memory_arguments(const struct launch_memory *memory, const struct launch *launch, struct blob *arguments,
                             struct error *error) {
  if (!blob_copy(arguments, launch->arguments.bytes, launch->arguments.size, error)) return false;
  pointers_store(&launch->pointers, memory->addresses, arguments->bytes);
  return true;
}

bool check_variable_size(const struct buffer *buffer, u64 declared, struct error *error) {
  u64 bytes = shape_bytes(&buffer->shape);
  return bytes <= declared || fail(error, "the device variable has %" PRIu64 " bytes, not %" PRIu64, declared, bytes);
}

const u8 *view_bytes(const struct launch_memory *memory, struct buffer_view view) {
  return memory->bytes[view.buffer] ? memory->bytes[view.buffer] + view.offset : (const u8 *)"";
}

// NumPy's allclose, with NaN equal to NaN.
static bool is_close(long double value, long double wanted, const struct expectation *expectation) {
  if (!isfinite(value) || !isfinite(wanted)) return value == wanted || (isnan(value) && isnan(wanted));
  return fabsl(value - wanted) <= expectation->atol + expectation->rtol * fabsl(wanted);
}

static void compare_elements(struct arena *arena, struct output_comparison *result,
                             const struct expectation *expectation, const struct shape *shape, const u8 *actual,
                             const u8 *expected) {
  const struct element_type *type = shape->type;

  long double largest = 0;
  u64 count = memcmp(actual, expected, shape_bytes(shape)) ? shape_count(shape) : 0;
  for (u64 i = 0; i < count; i++) {
    u64 bits = element_load(type, actual, i), wanted_bits = element_load(type, expected, i);
    if (bits == wanted_bits) continue;
    long double value = element_value(type, bits), wanted = element_value(type, wanted_bits);
    if (is_close(value, wanted, expectation)) continue;
    largest = fmaxl(largest, fabsl(value - wanted));
    if (result->mismatches++) continue;
    result->first = ARENA_NEW(arena, struct first_mismatch);
    *result->first = (struct first_mismatch){(i64)i, keep_text(arena, element_text(type, bits).text),
                                             keep_text(arena, element_text(type, wanted_bits).text)};
  }
  if (largest > 0) result->largest_error = arena_format(arena, "%.6Lg", largest);
}

bool report_expectations(struct report *report, const struct launch *launch, const struct launch_memory *memory,
                         struct error *error) {
  if (!launch->expectations.count) return true;
  report->output = OUTPUT_CORRECT;
  VEC_EACH (expectation, &launch->expectations) {
    struct shape shape = view_shape(launch, expectation->view);
    struct blob made = {0};
    bool is_stored = expectation->fill.kind == FILL_BYTES;
    if (!is_stored && !blob_allocate(&made, shape_bytes(&shape), error)) return false;
    if (!is_stored && fill_writes(&expectation->fill))
      fill_write(&expectation->fill, &shape, expectation->view.buffer, made.bytes);
    struct output_comparison *result =
        REPORT_ADD(report, &report->expectations, comparison_layout,
                   (struct output_comparison){.buffer = launch->buffers.items[expectation->view.buffer].name,
                                              .elements = (i64)shape_count(&shape)});
    compare_elements(&report->arena, result, expectation, &shape, view_bytes(memory, expectation->view),
                     is_stored ? expectation->fill.blob.bytes : made.bytes);
    if (result->mismatches) report->output = OUTPUT_WRONG;
    blob_free(&made);
  }
  report_decide(report);
  return true;
}

static u64 hash_bytes(const u8 *bytes, size_t size) { return XXH3_64bits(bytes, size); }
static struct short_text printed_hash(u64 hash) { return short_format("xxh3:%016" PRIx64, hash); }

static u64 hash_pointers(u64 hash, const pointer_list *pointers) {
  VEC_EACH (pointer, pointers)
    hash = hash_pair(hash_pair(hash_pair(hash, pointer->at), pointer->buffer), (u64)pointer->offset);
  return hash_pair(hash, pointers->count);
}

// Of the arguments and of how each buffer starts; not of its name.
static u64 hash_inputs(const struct launch *launch) {
  u64 hash = hash_pointers(hash_bytes(launch->arguments.bytes, launch->arguments.size), &launch->pointers);
  VEC_EACH (buffer, &launch->buffers) {
    const struct fill *fill = &buffer->fill;
    const char *type = fill->kind != FILL_BYTES && fill_writes(fill) ? buffer->shape.type->name : "";
    hash = hash_pair(hash_pair(fnv1a_more(hash, type, strlen(type)), shape_bytes(&buffer->shape)), fill->kind);
    hash = hash_pair(hash, fill->kind == FILL_BYTES ? hash_bytes(fill->blob.bytes, fill->blob.size) : fill->bits);
    hash = hash_pointers(hash, &buffer->pointers);
  }
  return hash;
}

static struct triple extents_of(const u32 extents[3]) {
  return triple_of((u32[3]){MAX(extents[0], 1), MAX(extents[1], 1), MAX(extents[2], 1)});
}

void report_launch(struct report *report, const struct launch *launch) {
  struct short_text code = code_object_identity(launch->object->hash), inputs = printed_hash(hash_inputs(launch));
  struct launch_identity identity = {.code_object = code.text,
                                     .kernel = launch->kernel->name,
                                     .target = launch->object->target,
                                     .inputs = inputs.text,
                                     .grid = extents_of(launch->grid),
                                     .block = extents_of(launch->block),
                                     .lds = launch->dynamic_lds};
  if (launch->cluster[0]) identity.cluster = extents_of(launch->cluster);
  if (launch->last_block[0] | launch->last_block[1] | launch->last_block[2])
    identity.last_block = triple_of(launch->last_block);
  if (launch->dimensions) identity.global_offset = triple_of(launch->global_offset);
  report->launch = REPORT_KEEP(report, launch_layout, identity);
}

static void clear_pointers(const pointer_list *pointers, const u64 *addresses, u8 *bytes) {
  VEC_EACH (pointer, pointers) {
    u64 address = addresses[pointer->buffer] + (u64)pointer->offset;
    if (!memcmp(bytes + pointer->at, &address, sizeof address)) memset(bytes + pointer->at, 0, sizeof address);
  }
}

bool report_buffers(struct report *report, const struct launch *launch, const struct launch_memory *memory,
                    bool with_bytes, struct error *error) {
  LIST_OPEN(&report->arena, &report->buffers);
  bool ok = true;
  for (u32 i = 0; ok && i < launch->buffers.count; i++) {
    const struct buffer *buffer = &launch->buffers.items[i];
    const u8 *bytes = view_bytes(memory, (struct buffer_view){.buffer = i});
    u64 size = shape_bytes(&buffer->shape);
    struct blob copy = {0};
    if (buffer->pointers.count) {
      if (!blob_copy(&copy, bytes, size, error)) return false;
      clear_pointers(&buffer->pointers, memory->addresses, copy.bytes);
      bytes = copy.bytes;
    }
    char *shape = shape_text(&buffer->shape), *data = with_bytes ? bytes_to_text(bytes, size, error) : NULL;
    struct short_text hash = printed_hash(hash_bytes(bytes, size));
    REPORT_ADD(
        report, &report->buffers, buffer_layout,
        (struct report_buffer){buffer->name, shape, hash.text, buffer->fill.kind == FILL_UNINITIALIZED, data, NULL});
    ok = data || !with_bytes;
    free(shape);
    free(data);
    blob_free(&copy);
  }
  return ok;
}
