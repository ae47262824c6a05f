// Every form of launch. The error codes are those of AMD's runtime.
#include "tools/hip/launches.h"
#include "support/hash.h"
#include "tools/hip/device.h"
#include "tools/hip/host_actor.h"
#include "tools/hip/modules.h"
#include "tools/hip/stream_capture.h"

#include <string.h>

enum { EXTRA_BUFFER = 1, EXTRA_SIZE = 2, EXTRA_END = 3 };
enum { ATTRIBUTE_COOPERATIVE = 2, ATTRIBUTE_CLUSTER = 4, ANY_ORDER = 1 };
enum { MOST_NESTED_CONFIGURATIONS = 16, MOST_ARGUMENT_BYTES = 4096 };

static u64 volume(struct dim3 size) { return MIN((u64)size.x * size.y, UINT32_MAX) * size.z; }

static hip_status check_geometry(const struct hip_function *function, const struct request *request) {
  struct configuration shape = request->configuration;
  u64 block = volume(shape.block);
  if (!volume(shape.grid) || !block || block > MAX_BLOCK || (u64)shape.grid.x * shape.block.x > UINT32_MAX ||
      (u64)shape.grid.y * shape.block.y > UINT32_MAX || (u64)shape.grid.z * shape.block.z > UINT32_MAX)
    return hipErrorInvalidConfiguration;
  if (shape.lds > dynamic_lds_room(function)) return hipErrorInvalidValue;
  if (function->kernel->max_block && block > function->kernel->max_block) return hipErrorLaunchFailure;
  if (request->is_cooperative &&
      volume(shape.grid) > (u64)function_occupancy(function, block, shape.lds) * runtime_target()->units)
    return hipErrorCooperativeLaunchTooLarge;
  return hipSuccess;
}

// From a pointer to each argument, or from one buffer that `extra` names.
static hip_status pack_arguments(const struct kernel *kernel, const struct request *request, u8 *packed, u32 *size) {
  if (request->arguments && request->extra && !request->is_kept) return hipErrorInvalidValue;
  if (!request->extra) {
    for (u32 i = 0; i < kernel->explicit_count; i++) {
      if (!request->arguments || !request->arguments[i]) return hipErrorInvalidValue;
      memcpy(packed + kernel->arguments[i].offset, request->arguments[i], kernel->arguments[i].size);
    }
    return hipSuccess;
  }
  const void *buffer = NULL;
  const size_t *given = NULL;
  for (void **key = request->extra; *key && (uintptr_t)*key != EXTRA_END; key += 2) {
    if ((uintptr_t)*key == EXTRA_BUFFER) buffer = key[1];
    else if ((uintptr_t)*key == EXTRA_SIZE) given = key[1];
    else return hipErrorInvalidValue;
  }
  if (!buffer || !given) return hipErrorInvalidValue;
  // Programs that give the size as an int are common, and work on AMD's runtime.
  if (kernel->has_unlisted_arguments) *size = MIN((u32)*given, kernel->kernarg_size);
  memcpy(packed, buffer, MIN((u32)*given, *size));
  return hipSuccess;
}

static bool is_to_be_checked(const struct hip_function *function, const struct configuration *shape) {
  if (!function->is_selected || !runtime.options.checked_launches) return function->is_selected;
  u64 key = fnv1a_more(hash_mix((uintptr_t)function), shape, offsetof(struct configuration, stream));
  uintptr_t count = (uintptr_t)map_get(&runtime.launch_counts, key);
  map_put(&runtime.launch_counts, key, (void *)(count + 1));
  return count < runtime.options.checked_launches;
}

static hip_status queue(const struct hip_function *function, const struct request *request,
                        struct consan_launch launch) {
  struct hip_stream *stream = find_stream(request->configuration.stream);
  if (!stream) return hipErrorInvalidHandle;
  struct graph_step step = {STEP_LAUNCH, .launch = *request};
  step.launch.gpu = launch.gpu;
  if (stream->capture) return capture_step(stream, step);
  hip_status status = check_implicit_order(stream)
                          ?: request->start ? record_event(request->start, request->configuration.stream)
                                            : hipSuccess;
  if (status) return status;
  memcpy(launch.grid, &request->configuration.grid, sizeof launch.grid);
  memcpy(launch.block, &request->configuration.block, sizeof launch.block);
  memcpy(launch.cluster, &request->cluster, sizeof launch.cluster);
  memcpy(launch.last_block, &request->last_block, sizeof launch.last_block);
  if (function->is_selected) capture_launch(function, &launch, stream_for_work(stream));
  launch.is_cooperative = request->is_cooperative;
  launch.unchecked = !is_to_be_checked(function, &request->configuration);
  note_place();
  struct hip_stream *own = request->is_any_order ? stream_fork(stream, true) : stream;
  bool is_queued =
      services_launch(&runtime.services, stream_for_work(own), function->kernel, launch, request->is_cooperative);
  if (own != stream) stream_join(stream, own);
  if (!is_queued) {
    tell("note", "%s: %s", caller.call, consan_last_error(runtime.device));
    return hipErrorInvalidValue;
  }
  host_actor_watch_launch(&launch);
  runtime.state->has_unreported_launch = true;
  runtime.state->has_selected_launch |= function->is_selected;
  note_queued();
  return request->stop ? record_event(request->stop, request->configuration.stream) : hipSuccess;
}

// AMD's runtime gives such a kernel the limit or its own frame, whichever is larger.
static u32 dynamic_stack_of(const struct hip_function *function) {
  u64 limit = runtime.stack_limit ?: DEFAULT_STACK_BYTES,
      frame = function->kernel->descriptor.private_segment_fixed_size;
  return (u32)MAX(limit - MIN(limit, frame), 4);
}

hip_status check_request(const struct request *request) {
  const struct hip_function *function = find_function(request->function);
  if (!function) return request->function ? hipErrorInvalidDeviceFunction : hipErrorInvalidValue;
  u32 size = consan_kernel_describe(function->loaded)->argument_bytes;
  u8 *packed = allocate(function->kernel->kernarg_size + 1);
  hip_status status = check_geometry(function, request) ?: pack_arguments(function->kernel, request, packed, &size);
  free(packed);
  return status;
}

// The block has a pointer to each argument, a list for `extra`, and the packed bytes.
struct request request_keep(const struct request *request) {
  struct extra_list {
    void *keys[5];
    size_t size;
  };
  const struct hip_function *function = find_function(request->function);
  const struct kernel *kernel = function->kernel;
  void **pointers =
      allocate(kernel->explicit_count * sizeof *pointers + sizeof(struct extra_list) + kernel->kernarg_size);
  struct extra_list *extra = (struct extra_list *)(pointers + kernel->explicit_count);
  u8 *packed = (u8 *)(extra + 1);
  u32 size = consan_kernel_describe(function->loaded)->argument_bytes;
  pack_arguments(kernel, request, packed, &size);
  for (u32 i = 0; i < kernel->explicit_count; i++) pointers[i] = packed + kernel->arguments[i].offset;
  *extra =
      (struct extra_list){{(void *)EXTRA_BUFFER, packed, (void *)EXTRA_SIZE, &extra->size, (void *)EXTRA_END}, size};
  return (struct request){request->function,
                          request->configuration,
                          pointers,
                          extra->keys,
                          request->cluster,
                          request->last_block,
                          .gpu = request->gpu,
                          .is_cooperative = request->is_cooperative,
                          .is_kept = true};
}

static hip_status try_launch(const struct request *request) {
  load_managed_variables();
  const struct hip_stream *stream = find_stream(request->configuration.stream);
  u32 gpu = request->is_kept ? request->gpu : stream ? stream->gpu : caller.gpu;
  const struct hip_function *function = find_function_on(request->function, gpu);
  if (!function) return strstr(caller.call, "Module") ? hipErrorInvalidHandle : hipErrorInvalidDeviceFunction;
  struct consan_launch launch = {.kernel = function->loaded,
                                 .dynamic_lds = (u32)request->configuration.lds,
                                 .stack_bytes = dynamic_stack_of(function),
                                 .argument_bytes = consan_kernel_describe(function->loaded)->argument_bytes,
                                 .dimensions = 3,
                                 .views = request->views,
                                 .view_count = request->view_count,
                                 .gpu = gpu};
  if (request->is_kept) {
    launch.arguments = request->extra[1];
    launch.argument_bytes = (u32) * (const size_t *)request->extra[3];
    return queue(function, request, launch);
  }
  u8 *packed = allocate(function->kernel->kernarg_size + 1);
  launch.arguments = packed;
  hip_status status = check_geometry(function, request) ?: pack_arguments(function->kernel, request, packed, &launch.argument_bytes) ?: queue(function, request, launch);
  free(packed);
  return status;
}

hip_status launch(struct request request) {
  static u32 told;
  bool drops_error = caller.is_chevron;
  caller.is_chevron = false;
  hip_status status = try_launch(&request);
  if (!status) return hipSuccess;
  const struct hip_function *function = find_function(request.function);
  if (drops_error) note_refusal(function ? function->kernel->plain_name : "an unknown kernel", status);
  else if (function && told++ < 8)
    tell("note", "%s: %s was not launched: %s", caller.call, function->kernel->plain_name, hipGetErrorString(status));
  return status;
}

// Its grid is in work-items, and need not be a whole number of blocks.
static hip_status launch_items(struct request request) {
  u32 *grid = &request.configuration.grid.x, *block = &request.configuration.block.x, *last = &request.last_block.x;
  for (int i = 0; i < 3 && block[i]; i++) {
    block[i] = MAX(MIN(block[i], grid[i]), 1);
    last[i] = grid[i] % block[i];
    grid[i] = (u32)divide_up(grid[i], block[i]);
  }
  return launch(request);
}

struct launch_attribute {
  u32 id;
  _Alignas(8) u32 value[16];
};

static hip_status launch_with(struct request request, const struct launch_attribute *attributes, u32 count) {
  for (u32 i = 0; attributes && i < count; i++) {
    if (attributes[i].id == ATTRIBUTE_COOPERATIVE) request.is_cooperative = attributes[i].value[0];
    if (attributes[i].id == ATTRIBUTE_CLUSTER) memcpy(&request.cluster, attributes[i].value, sizeof request.cluster);
  }
  return launch(request);
}

// hipLaunchParams
struct device_launch {
  const void *stub;
  struct dim3 grid, block;
  void **arguments;
  size_t lds;
  void *stream;
};

static hip_status launch_on_each(const struct device_launch *list, int count, bool is_cooperative) {
  if (!list || !is_gpu(count - 1)) return hipErrorInvalidValue;
  if (is_cooperative && count > 1)
    process_end_unsupported("the program launches one cooperative grid on several devices");
  hip_status status = hipSuccess;
  for (const struct device_launch *each = list; each < list + count && !status; each++)
    status = launch((struct request){each->stub,
                                     {each->grid, each->block, each->lds, each->stream},
                                     each->arguments,
                                     .is_cooperative = is_cooperative});
  return status;
}

struct runtime_launch_config {
  struct configuration configuration;
  const struct launch_attribute *attributes;
  u32 count;
};

struct driver_launch_config {
  struct dim3 grid, block;
  u32 lds;
  void *stream;
  const struct launch_attribute *attributes;
  u32 count;
};

// <<<...>>> pushes its configuration before its arguments are evaluated, and those may launch too.
static _Thread_local struct {
  struct configuration items[MOST_NESTED_CONFIGURATIONS];
  u32 count;
  u8 arguments[MOST_ARGUMENT_BYTES]; // from hipSetupArgument
} pushed;

EXPORTED hip_status __hipPushCallConfiguration(struct dim3 grid, struct dim3 block, size_t lds, void *stream) {
  if (pushed.count == MOST_NESTED_CONFIGURATIONS) return caller.last_error = hipErrorInvalidConfiguration;
  pushed.items[pushed.count++] = (struct configuration){grid, block, lds, stream};
  return hipSuccess;
}

EXPORTED hip_status __hipPopCallConfiguration(struct dim3 *grid, struct dim3 *block, size_t *lds, void **stream) {
  struct configuration top = pushed.count ? pushed.items[pushed.count - 1] : (struct configuration){0};
  caller.is_chevron = true;
  *grid = top.grid, *block = top.block, *lds = top.lds, *stream = top.stream;
  return pushed.count ? (pushed.count--, hipSuccess) : hipErrorMissingConfiguration;
}

static hip_status set_up_argument(const void *value, size_t size, size_t offset) {
  if (!value || offset > MOST_ARGUMENT_BYTES || size > MOST_ARGUMENT_BYTES - offset) return hipErrorInvalidValue;
  memcpy(pushed.arguments + offset, value, size);
  return hipSuccess;
}

static hip_status launch_pushed(const void *stub) {
  if (!pushed.count) return hipErrorMissingConfiguration;
  size_t size = sizeof pushed.arguments;
  void *extra[] = {(void *)EXTRA_BUFFER, pushed.arguments, (void *)EXTRA_SIZE, &size, (void *)EXTRA_END};
  return launch((struct request){stub, pushed.items[--pushed.count], .extra = extra});
}

#define STUB_LAUNCH const void *stub, struct dim3 grid, struct dim3 block, void **arguments
#define STUB_REQUEST .function = stub, .configuration = {grid, block, lds, stream}, .arguments = arguments
#define MODULE_LAUNCH(lds_type)                                                                                        \
  void *function, u32 x, u32 y, u32 z, u32 block_x, u32 block_y, u32 block_z, lds_type lds, void *stream,              \
      void **arguments
#define MODULE_REQUEST                                                                                                 \
  .function = function, .configuration = {{x, y, z}, {block_x, block_y, block_z}, lds, stream}, .arguments = arguments

HIP_STREAM_CALL(hipLaunchKernel, (STUB_LAUNCH, size_t lds, void *stream), launch((struct request){STUB_REQUEST}))
HIP_STREAM_CALL(hipLaunchCooperativeKernel, (STUB_LAUNCH, u32 lds, void *stream),
                launch((struct request){STUB_REQUEST, .is_cooperative = true}))
HIP_CALL(hipExtLaunchKernel, (STUB_LAUNCH, size_t lds, void *stream, void *start, void *stop, u32 flags),
         launch((struct request){STUB_REQUEST, .start = start, .stop = stop, .is_any_order = flags & ANY_ORDER}))
HIP_CALL(hipModuleLaunchKernel, (MODULE_LAUNCH(u32), void **extra),
         launch((struct request){MODULE_REQUEST, .extra = extra}))
HIP_CALL(hipModuleLaunchCooperativeKernel, (MODULE_LAUNCH(u32)),
         launch((struct request){MODULE_REQUEST, .is_cooperative = true}))
#define ITEM_LAUNCH(symbol, any_order, ...)                                                                            \
  HIP_CALL_AS(symbol, "hipExtModuleLaunchKernel", false,                                                               \
              (MODULE_LAUNCH(size_t), void **extra, void *start, void *stop __VA_OPT__(, ) __VA_ARGS__),               \
              launch_items((struct request){MODULE_REQUEST, .extra = extra, .start = start, .stop = stop,              \
                                            .is_any_order = (any_order)}))
ITEM_LAUNCH(hipExtModuleLaunchKernel, flags &ANY_ORDER, u32 flags)
ITEM_LAUNCH(hipHccModuleLaunchKernel, false)
ITEM_LAUNCH(_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j,
            flags &ANY_ORDER, u32 flags)
ITEM_LAUNCH(_Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_, false)
HIP_CALL(hipLaunchKernelExC, (const struct runtime_launch_config *config, const void *stub, void **arguments),
         !config ? hipErrorInvalidValue
                 : launch_with((struct request){stub, config->configuration, .arguments = arguments},
                               config->attributes, config->count))
HIP_CALL(hipDrvLaunchKernelEx,
         (const struct driver_launch_config *config, void *function, void **arguments, void **extra),
         !config ? hipErrorInvalidValue
                 : launch_with((struct request){function,
                                                {config->grid, config->block, config->lds, config->stream},
                                                arguments,
                                                .extra = extra},
                               config->attributes, config->count))
HIP_CALL(hipLaunchCooperativeKernelMultiDevice, (const struct device_launch *list, int count),
         launch_on_each(list, count, true))
HIP_CALL(hipExtLaunchMultiKernelMultiDevice, (const struct device_launch *list, int count),
         launch_on_each(list, count, false))
HIP_CALL(hipConfigureCall, (struct dim3 grid, struct dim3 block, size_t lds, void *stream),
         __hipPushCallConfiguration(grid, block, lds, stream))
HIP_CALL(hipSetupArgument, (const void *value, size_t size, size_t offset), set_up_argument(value, size, offset))
HIP_CALL(hipLaunchByPtr, (const void *stub), launch_pushed(stub))
