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

static void compare_elements(json_t *result, const struct expectation *expectation, const struct shape *shape,
                             const u8 *actual, const u8 *expected) {
  const struct element_type *type = shape->type;
  i64 mismatches = 0;
  long double largest = 0;
  u64 count = memcmp(actual, expected, shape_bytes(shape)) ? shape_count(shape) : 0;
  for (u64 i = 0; i < count; i++) {
    u64 bits = element_load(type, actual, i), wanted_bits = element_load(type, expected, i);
    if (bits == wanted_bits) continue;
    long double value = element_value(type, bits), wanted = element_value(type, wanted_bits);
    if (is_close(value, wanted, expectation)) continue;
    largest = fmaxl(largest, fabsl(value - wanted));
    if (mismatches++) continue;
    json_object_set_new(result, "first",
                        json_pack("{sI ss ss}", "index", (json_int_t)i, "value", element_text(type, bits).text,
                                  "expected", element_text(type, wanted_bits).text));
  }
  set_number(result, "mismatches", mismatches);
  if (largest > 0) set_text(result, "largest_error", short_format("%.6Lg", largest).text);
}

bool report_expectations(json_t *report, const struct launch *launch, const struct launch_memory *memory,
                         struct error *error) {
  if (!launch->expectations.count) return true;
  json_t *results = json_array();
  json_object_set_new(report, "expectations", results);
  set_text(report, "output", "correct");
  VEC_EACH (expectation, &launch->expectations) {
    struct shape shape = view_shape(launch, expectation->view);
    struct blob made = {0};
    bool is_stored = expectation->fill.kind == FILL_BYTES;
    if (!is_stored && !blob_allocate(&made, shape_bytes(&shape), error)) return false;
    if (!is_stored && fill_writes(&expectation->fill))
      fill_write(&expectation->fill, &shape, expectation->view.buffer, made.bytes);
    json_t *result = json_object();
    json_array_append_new(results, result);
    set_text(result, "buffer", launch->buffers.items[expectation->view.buffer].name);
    set_number(result, "elements", (i64)shape_count(&shape));
    compare_elements(result, expectation, &shape, view_bytes(memory, expectation->view),
                     is_stored ? expectation->fill.blob.bytes : made.bytes);
    if (number_at(result, "mismatches")) set_text(report, "output", "wrong");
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

static json_t *extents_to_json(const u32 extents[3]) {
  return json_triple((u32[3]){MAX(extents[0], 1), MAX(extents[1], 1), MAX(extents[2], 1)});
}

void report_launch(json_t *report, const struct launch *launch) {
  json_t *object = json_object();
  set_text(object, "code_object", code_object_identity(launch->object->hash).text);
  set_text(object, "kernel", launch->kernel->name);
  set_text(object, "target", launch->object->target);
  json_object_set_new(object, "grid", extents_to_json(launch->grid));
  json_object_set_new(object, "block", extents_to_json(launch->block));
  if (launch->cluster[0]) json_object_set_new(object, "cluster", extents_to_json(launch->cluster));
  if (launch->last_block[0] | launch->last_block[1] | launch->last_block[2])
    json_object_set_new(object, "last_block", json_triple(launch->last_block));
  if (launch->dimensions) json_object_set_new(object, "global_offset", json_triple(launch->global_offset));
  set_number(object, "lds", launch->dynamic_lds);
  set_text(object, "inputs", printed_hash(hash_inputs(launch)).text);
  json_object_set_new(report, "launch", object);
}

static void clear_pointers(const pointer_list *pointers, const u64 *addresses, u8 *bytes) {
  VEC_EACH (pointer, pointers) {
    u64 address = addresses[pointer->buffer] + (u64)pointer->offset;
    if (!memcmp(bytes + pointer->at, &address, sizeof address)) memset(bytes + pointer->at, 0, sizeof address);
  }
}

bool report_buffers(json_t *report, const struct launch *launch, const struct launch_memory *memory, bool with_bytes,
                    struct error *error) {
  json_t *list = json_array();
  json_object_set_new(report, "buffers", list);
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
    json_t *object = json_object();
    json_array_append_new(list, object);
    set_text(object, "name", buffer->name);
    char *shape = shape_text(&buffer->shape);
    set_text(object, "type", shape);
    free(shape);
    set_text(object, "hash", printed_hash(hash_bytes(bytes, size)).text);
    if (buffer->fill.kind == FILL_UNINITIALIZED) set_flag(object, "started_uninitialized", true);
    if (with_bytes) ok = set_bytes(object, "data", bytes, size, error);
    blob_free(&copy);
  }
  return ok;
}
