// Copies and fills. The host waits for one exactly where AMD's runtime does, since a wait orders later work: always for
// a copy to pageable memory; never else in the calls that end in Async; otherwise unless only one device's memory
// is involved.
#include "tools/hip/copies.h"
#include "tools/hip/host_actor.h"
#include "tools/hip/memory.h"
#include "tools/hip/modules.h"
#include "tools/hip/stream_capture.h"

enum { KIND_TO_DEVICE = 1, KIND_TO_HOST = 2, KIND_DEVICE = 3, KIND_DEFAULT = 4, KIND_NO_COMPUTE_UNITS = 1024 };
enum timing { ASYNCHRONOUS, SYNCHRONOUS, IN_GRAPH };

// One side of a transfer. `layer` is the rows from one plane of a volume to the next.
struct hip_side {
  const void *pointer;
  u64 pitch, layer;
};

// From its first byte to just past its last; all ones if that overflows.
static u64 span_of(struct hip_side side, struct extent3 size) {
  unsigned __int128 last_row = (unsigned __int128)(size.z - 1) * side.layer + size.y - 1;
  unsigned __int128 bytes = MIN(last_row, UINT64_MAX) * side.pitch + size.x;
  return (u64)MIN(bytes, UINT64_MAX);
}

static hip_status locate(struct hip_side side, struct extent3 size, enum pointer_place *place) {
  if (side.pitch < size.x) return hipErrorInvalidPitchValue;
  *place = place_of(side.pointer, span_of(side, size));
  return side.pointer && !has_unmapped_part(side.pointer, span_of(side, size)) ? hipSuccess : hipErrorInvalidValue;
}

static bool is_direction(u32 kind) { return kind <= KIND_DEFAULT || kind == KIND_NO_COMPUTE_UNITS; }

static hip_status check_captures(const struct hip_stream *stream, enum timing timing) {
  return timing == SYNCHRONOUS ? refuse_if_any_capture() : check_implicit_order(stream);
}

static struct consan_region plane(struct hip_side side, enum pointer_place place, u64 z) {
  u64 address = (uintptr_t)side.pointer + z * side.layer * side.pitch;
  return place == PLACE_PAGEABLE ? (struct consan_region){.host = (void *)address, .pitch = side.pitch}
                                 : (struct consan_region){.address = address, .pitch = side.pitch};
}

static hip_status finish(struct hip_stream *stream, bool waits) {
  note_queued();
  return waits ? synchronize_stream(stream) : hipSuccess;
}

static u32 gpu_holding(const void *pointer) {
  const struct hip_block *block = block_holding(pointer);
  return block ? block->gpu : caller.gpu;
}

static void free_staged(UNUSED const struct consan_mark *mark, void *bytes) { free(bytes); }

// AMD's runtime takes pageable bytes into a buffer of its own before it returns, and the device gets them later.
static void *stage(struct hip_side *from, struct extent3 size) {
  u8 *staged = allocate_raw(size.x * size.y * size.z);
  for (u64 row = 0; row < size.y * size.z; row++)
    memcpy(staged + row * size.x, (const u8 *)from->pointer + (row / size.y * from->layer + row % size.y) * from->pitch,
           size.x);
  *from = (struct hip_side){staged, size.x, size.y};
  return staged;
}

static hip_status copy_volume(struct hip_side to, struct hip_side from, struct extent3 size, u32 kind,
                              const void *handle, enum timing timing) {
  struct hip_stream *stream = find_stream(handle);
  if (!stream) return hipErrorInvalidHandle;
  if (!is_direction(kind)) return hipErrorInvalidMemcpyDirection;
  if (!size.x || !size.y || !size.z) return hipSuccess;
  enum pointer_place to_place, from_place;
  hip_status status = locate(to, size, &to_place) ?: locate(from, size, &from_place);
  status = status ?: check_captures(stream, timing);
  if (status) return status;
  if (stream->capture)
    return capture_step(
        stream, (struct graph_step){
                    STEP_COPY, .copy = {.from.memory = {(void *)from.pointer, from.pitch, size.x, from.layer ?: size.y},
                                        .to.memory = {(void *)to.pointer, to.pitch, size.x, to.layer ?: size.y},
                                        .size = size,
                                        .kind = kind}});
  bool is_staged = from_place == PLACE_PAGEABLE && to_place == PLACE_DEVICE && timing == ASYNCHRONOUS;
  void *staged = is_staged ? stage(&from, size) : NULL;
  bool is_pageable = !is_staged && timing != IN_GRAPH && (to_place == PLACE_PAGEABLE || from_place == PLACE_PAGEABLE);
  note_place();
  bool is_within_device =
      to_place == PLACE_DEVICE && from_place == PLACE_DEVICE && gpu_holding(to.pointer) == gpu_holding(from.pointer);
  // A copy that involves only one GPU, and not the stream's, goes through that GPU's null stream (ihipMemcpyCommand).
  u32 holder = gpu_holding(to_place == PLACE_DEVICE ? to.pointer : from.pointer);
  bool involves_one = is_within_device || (to_place == PLACE_DEVICE) != (from_place == PLACE_DEVICE);
  struct hip_stream *runner =
      involves_one && holder != stream->gpu && timing != IN_GRAPH ? null_stream_of(holder) : stream;
  stream_follow_all(runner, stream);
  for (u64 z = 0; z < size.z && !status; z++)
    if (!consan_queue_copy(runtime.device, stream_for_work(runner), plane(to, to_place, z), plane(from, from_place, z),
                           size.x, size.y))
      status = hipErrorInvalidValue;
  stream_follow_all(stream, runner);
  if (staged) add_errand(stream->number, free_staged, staged);
  bool waits = is_pageable || (timing == SYNCHRONOUS && !is_within_device);
  if (!waits && !status && size.y == 1 && size.z == 1) {
    if (from_place == PLACE_MAPPED) host_actor_watch_copy((uintptr_t)from.pointer, size.x, false);
    if (to_place == PLACE_MAPPED) host_actor_watch_copy((uintptr_t)to.pointer, size.x, true);
  }
  return finish(stream, waits) ?: status;
}

static hip_status copy_rows(void *to, u64 to_pitch, const void *from, u64 from_pitch, u64 width, u64 height, u32 kind,
                            const void *stream, enum timing timing) {
  return copy_volume((struct hip_side){to, to_pitch, 0}, (struct hip_side){from, from_pitch, 0},
                     (struct extent3){width, height, 1}, kind, stream, timing);
}

static hip_status copy(void *to, const void *from, u64 bytes, u32 kind, const void *stream, enum timing timing) {
  return copy_rows(to, bytes, from, bytes, bytes, 1, kind, stream, timing);
}

// In its synchronous form the host does not wait, but the null stream of the destination does.
static hip_status copy_to_peer(void *to, int to_gpu, const void *from, int from_gpu, u64 bytes, const void *stream,
                               enum timing timing) {
  if (!is_gpu(to_gpu) || !is_gpu(from_gpu)) return hipErrorInvalidDevice;
  hip_status status = timing == SYNCHRONOUS ? refuse_if_any_capture() : hipSuccess;
  status = status ?: copy(to, from, bytes, KIND_DEVICE, stream, ASYNCHRONOUS);
  if (!status && timing == SYNCHRONOUS) stream_follow_all(null_stream_of(gpu_holding(to)), find_stream(stream));
  return status;
}

static struct hip_side volume_side(struct volume_side side) {
  u64 offset = (side.at.z * side.memory.height + side.at.y) * side.memory.pitch + side.at.x;
  return (struct hip_side){(void *)((uintptr_t)side.memory.pointer + offset), side.memory.pitch, side.memory.height};
}

static hip_status copy_3d(const struct volume_copy *request, const void *stream, enum timing timing) {
  if (!request || !request->from.memory.pointer || !request->to.memory.pointer) return hipErrorInvalidValue;
  return copy_volume(volume_side(request->to), volume_side(request->from), request->size, request->kind, stream,
                     timing);
}

hip_status queue_graph_copy(const struct volume_copy *copy, const void *stream) {
  return copy_3d(copy, stream, IN_GRAPH);
}

static bool fits(struct hip_side side, struct extent3 size) {
  enum pointer_place place;
  struct consan_allocation whole;
  if (locate(side, size, &place)) return false;
  u64 bytes = span_of(side, size), address = (uintptr_t)side.pointer;
  return !consan_find_allocation(runtime.device, address, &whole) || bytes <= whole.address + whole.bytes - address;
}

hip_status check_copy(const struct volume_copy *copy) {
  if (!copy || !copy->from.memory.pointer || !copy->to.memory.pointer) return hipErrorInvalidValue;
  if (!is_direction(copy->kind)) return hipErrorInvalidMemcpyDirection;
  if (!copy->size.x || !copy->size.y || !copy->size.z) return hipErrorInvalidValue;
  if (MIN(copy->from.memory.pitch, copy->to.memory.pitch) < copy->size.x) return hipErrorInvalidPitchValue;
  return fits(volume_side(copy->to), copy->size) && fits(volume_side(copy->from), copy->size) ? hipSuccess
                                                                                              : hipErrorInvalidValue;
}

hip_status resolve_symbol_copy(struct volume_copy *copy, bool to_symbol, u64 offset) {
  void **symbol = to_symbol ? &copy->to.memory.pointer : &copy->from.memory.pointer;
  u64 address, size;
  hip_status status = find_symbol(*symbol, &address, &size);
  if (status) return status;
  if (!copy->kind || copy->kind == (to_symbol ? KIND_TO_HOST : KIND_TO_DEVICE)) return hipErrorInvalidMemcpyDirection;
  if (offset > size || copy->size.x > size - offset) {
    struct short_text message = short_format("%s reaches past the end of its variable", caller.call);
    if (runtime.options.device.checks & CONSAN_CHECK_BOUNDS)
      process_add_finding((struct consan_finding){.kind = "out-of-bounds", .message = message.text});
    return hipErrorInvalidValue;
  }
  return ANSWER(symbol, (void *)(address + offset));
}

// One of `to` and `from` is the symbol.
static hip_status copy_symbol(bool to_symbol, void *to, const void *from, u64 bytes, u64 offset, u32 kind,
                              const void *stream, enum timing timing) {
  struct volume_copy whole = linear_copy(to, from, bytes, kind);
  return resolve_symbol_copy(&whole, to_symbol, offset)
             ?: copy(whole.to.memory.pointer, whole.from.memory.pointer, bytes, kind, stream, timing);
}

static hip_status fill_volume(struct hip_side to, struct extent3 size, u32 value, u32 value_bytes, const void *handle,
                              enum timing timing) {
  struct hip_stream *stream = find_stream(handle);
  if (!stream) return hipErrorInvalidHandle;
  if (!size.x || !size.y || !size.z) return hipSuccess;
  enum pointer_place place;
  if (locate(to, size, &place) || place == PLACE_PAGEABLE) return hipErrorInvalidValue;
  hip_status status = check_captures(stream, timing);
  for (u64 z = 0; z < size.z && stream->capture && !status; z++)
    status =
        capture_step(stream, (struct graph_step){STEP_FILL, .fill = {(void *)plane(to, place, z).address, value_bytes,
                                                                     size.y, to.pitch, value, size.x / value_bytes}});
  if (status || stream->capture) return status;
  note_place();
  for (u64 z = 0; z < size.z; z++)
    if (!consan_queue_fill(runtime.device, stream_for_work(stream), plane(to, place, z), value, value_bytes, size.x,
                           size.y))
      return hipErrorInvalidValue;
  struct consan_allocation whole;
  bool is_at_start =
      consan_find_allocation(runtime.device, (uintptr_t)to.pointer, &whole) && whole.address == (uintptr_t)to.pointer;
  return finish(stream, timing == SYNCHRONOUS && !(place == PLACE_DEVICE && is_at_start));
}

static hip_status fill(void *to, u32 value, u32 value_bytes, u64 count, const void *stream, enum timing timing) {
  u64 bytes = MIN(count, UINT64_MAX / value_bytes) * value_bytes;
  return fill_volume((struct hip_side){to, bytes, 0}, (struct extent3){bytes, 1, 1}, value, value_bytes, stream,
                     timing);
}

static struct extent3 extent_of(const struct row_fill *fill) {
  return (struct extent3){MIN(fill->width, UINT64_MAX / fill->value_bytes) * fill->value_bytes, fill->height, 1};
}

// One row has no need of a pitch.
static struct hip_side side_of(const struct row_fill *fill) {
  return (struct hip_side){fill->to, fill->height > 1 ? fill->pitch : extent_of(fill).x, 0};
}

hip_status check_fill(const struct row_fill *fill) {
  bool is_whole = fill && fill->width && fill->height &&
                  (fill->value_bytes == 1 || fill->value_bytes == 2 || fill->value_bytes == 4);
  return is_whole && fits(side_of(fill), extent_of(fill)) && place_of(fill->to, 1) != PLACE_PAGEABLE
             ? hipSuccess
             : hipErrorInvalidValue;
}

hip_status queue_graph_fill(const struct row_fill *fill, const void *stream) {
  return fill_volume(side_of(fill), extent_of(fill), fill->value, fill->value_bytes, stream, IN_GRAPH);
}

static hip_status fill_3d(struct pitched_pointer to, u32 value, struct extent3 size, const void *stream,
                          enum timing timing) {
  return fill_volume((struct hip_side){to.pointer, to.pitch, to.height}, size, value, 1, stream, timing);
}

// Each row defines a call and its Async twin, which takes a stream as well.
#define WITHOUT_BRACKETS(...) __VA_ARGS__
#define TRANSFER(DEFINE, name, parameters, function, ...)                                                              \
  DEFINE(name, parameters, function(__VA_ARGS__, NULL, SYNCHRONOUS))                                                   \
  DEFINE(name##Async, (WITHOUT_BRACKETS parameters, void *stream), function(__VA_ARGS__, stream, ASYNCHRONOUS))

// clang-format off
TRANSFER(HIP_STREAM_CALL, hipMemcpy, (void *to, void *from, size_t bytes, u32 kind), copy, to, from, bytes, kind)
TRANSFER(HIP_CALL, hipMemcpyHtoD, (void *to, void *from, size_t bytes), copy, to, from, bytes, KIND_TO_DEVICE)
TRANSFER(HIP_CALL, hipMemcpyDtoH, (void *to, void *from, size_t bytes), copy, to, from, bytes, KIND_TO_HOST)
TRANSFER(HIP_CALL, hipMemcpyDtoD, (void *to, void *from, size_t bytes), copy, to, from, bytes, KIND_DEVICE)
TRANSFER(HIP_CALL, hipMemcpyPeer, (void *to, int to_gpu, void *from, int from_gpu, size_t bytes),
         copy_to_peer, to, to_gpu, from, from_gpu, bytes)
TRANSFER(HIP_STREAM_CALL, hipMemcpy2D,
         (void *to, size_t to_pitch, void *from, size_t from_pitch, size_t width, size_t height, u32 kind),
         copy_rows, to, to_pitch, from, from_pitch, width, height, kind)
TRANSFER(HIP_STREAM_CALL, hipMemcpy3D, (const struct volume_copy *request), copy_3d, request)
TRANSFER(HIP_STREAM_CALL, hipMemcpyToSymbol, (void *symbol, void *from, size_t bytes, size_t offset, u32 kind),
         copy_symbol, true, symbol, from, bytes, offset, kind)
TRANSFER(HIP_STREAM_CALL, hipMemcpyFromSymbol, (void *to, void *symbol, size_t bytes, size_t offset, u32 kind),
         copy_symbol, false, to, symbol, bytes, offset, kind)
TRANSFER(HIP_STREAM_CALL, hipMemset, (void *to, u32 value, size_t bytes), fill, to, value, 1, bytes)
TRANSFER(HIP_CALL, hipMemsetD8, (void *to, u8 value, size_t count), fill, to, value, 1, count)
TRANSFER(HIP_CALL, hipMemsetD16, (void *to, u16 value, size_t count), fill, to, value, 2, count)
TRANSFER(HIP_CALL, hipMemsetD32, (void *to, u32 value, size_t count), fill, to, value, 4, count)
TRANSFER(HIP_STREAM_CALL, hipMemset2D, (void *to, size_t pitch, u32 value, size_t width, size_t height),
         fill_volume, (struct hip_side){to, pitch, 0}, (struct extent3){width, height, 1}, value, 1)
TRANSFER(HIP_STREAM_CALL, hipMemset3D, (struct pitched_pointer to, u32 value, struct extent3 size), fill_3d, to, value, size)
// clang-format on

HIP_CALL(hipMemcpyWithStream, (void *to, void *from, size_t bytes, u32 kind, void *stream),
         copy(to, from, bytes, kind, stream, SYNCHRONOUS))
HIP_CALL(hipStreamWriteValue32, (void *stream, void *to, u32 value, UNUSED u32 flags),
         fill(to, value, sizeof value, 1, stream, ASYNCHRONOUS))
