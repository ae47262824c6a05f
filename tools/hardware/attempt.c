// One run of a launch through HIP.
#include "tools/hardware/attempt.h"

#include "tools/hardware/hip_runtime.h"

#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096 };

struct attempt *attempt_create(const struct launch *launch, const struct hardware_settings *settings,
                               struct error *error) {
  size_t count = launch ? launch->buffers.count : 0;
  size_t header = round_up(sizeof(struct attempt) + count * (sizeof(u64) + sizeof(u8 *)), PAGE), total = header;
  for (size_t i = 0; i < count; i++) total += round_up(shape_bytes(&launch->buffers.items[i].shape), PAGE);
  struct attempt *attempt = mmap(NULL, total, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (attempt == MAP_FAILED) {
    fail(error, "not enough memory for a copy of the buffers, %s", counted(total, "byte").text);
    return NULL;
  }
  u64 *addresses = (u64 *)(attempt + 1);
  *attempt = (struct attempt){
      .launch = launch, .settings = settings, .memory = {addresses, (u8 **)(addresses + count)}, .mapped_bytes = total};
  u8 *next = (u8 *)attempt + header;
  for (size_t i = 0; i < count; i++) {
    u64 bytes = shape_bytes(&launch->buffers.items[i].shape);
    attempt->memory.bytes[i] = bytes ? next : NULL;
    next += round_up(bytes, PAGE);
  }
  return attempt;
}

void attempt_destroy(struct attempt *attempt) { munmap(attempt, attempt->mapped_bytes); }

struct session {
  struct attempt *attempt;
  struct hip_runtime hip;
  struct ihipModule_t *module;
};

static bool succeeded(const struct session *session, const char *call, u32 status) {
  if (status == HIP_OK) return true;
  session->attempt->status = status;
  const char *name = session->hip.hipGetErrorName ? session->hip.hipGetErrorName(status) : NULL;
  return fail(&session->attempt->error, "%s gave %s (%u)", call, name ? name : "an error", status);
}

#define CALL(name, ...) succeeded(session, #name, session->hip.name(__VA_ARGS__))
#define HAS(name)                                                                                                      \
  (session->hip.name || fail(&session->attempt->error, "this launch needs " #name ", which the HIP runtime lacks"))

static void *as_pointer(u64 address) { return (void *)(uintptr_t)address; }

static bool open_device(struct session *session) {
  struct attempt *attempt = session->attempt;
  const struct hip_runtime *hip = &session->hip;
  int count = 0, device = (int)attempt->settings->device;
  if (!hip_runtime_open(&session->hip, attempt->settings->library, &attempt->error)) return false;
  snprintf(attempt->library, sizeof attempt->library, "%s", hip->path);
  if ((hip->hipInit && !CALL(hipInit, 0)) || !CALL(hipGetDeviceCount, &count))
    return fail_within(&attempt->error, "no GPU: %s finds none", hip->path);
  if (count < 1) return fail(&attempt->error, "no GPU: %s finds none", hip->path);
  if (device >= count)
    return fail(&attempt->error, "--device %d: this machine has %s, counted from 0", device,
                counted((u64)count, "GPU").text);
  if (hip->hipDeviceGetName) hip->hipDeviceGetName(attempt->device_name, sizeof attempt->device_name - 1, device);
  if (hip->hipRuntimeGetVersion) hip->hipRuntimeGetVersion(&attempt->runtime_version);
  attempt->is_ours = starts_with(attempt->device_name, "consan-emu");
  return CALL(hipSetDevice, device);
}

static bool check_health(const struct session *session) {
  static const char sent[] = "the device answers";
  char back[sizeof sent] = "";
  void *memory;
  return CALL(hipMalloc, &memory, sizeof sent) && CALL(hipMemcpy, memory, sent, sizeof sent, HIP_HOST_TO_DEVICE) &&
         succeeded(session, "hipDeviceSynchronize", session->hip.hipDeviceSynchronize()) &&
         CALL(hipMemcpy, back, memory, sizeof sent, HIP_DEVICE_TO_HOST) &&
         (!session->hip.hipFree || CALL(hipFree, memory)) &&
         (!memcmp(sent, back, sizeof sent) ||
          fail(&session->attempt->error, "bytes copied to the device came back changed"));
}

static bool copy_buffer(const struct session *session, u32 index, bool to_device) {
  const struct attempt *attempt = session->attempt;
  void *device = as_pointer(attempt->memory.addresses[index]), *host = attempt->memory.bytes[index];
  u64 bytes = shape_bytes(&attempt->launch->buffers.items[index].shape);
  if (!bytes) return true;
  return to_device ? CALL(hipMemcpy, device, host, bytes, HIP_HOST_TO_DEVICE)
                   : CALL(hipMemcpy, host, device, bytes, HIP_DEVICE_TO_HOST);
}

static bool place_buffer(const struct session *session, u32 index) {
  struct attempt *attempt = session->attempt;
  const struct buffer *buffer = &attempt->launch->buffers.items[index];
  void *address = NULL;
  size_t declared = 0;
  bool ok = buffer->is_variable ? HAS(hipModuleGetGlobal) &&
                                      CALL(hipModuleGetGlobal, &address, &declared, session->module, buffer->name) &&
                                      check_variable_size(buffer, declared, &attempt->error)
                                : CALL(hipMalloc, &address, MAX(shape_bytes(&buffer->shape), 1));
  attempt->memory.addresses[index] = (uintptr_t)address;
  return ok || fail_within(&attempt->error, "%s", buffer->name);
}

// A buffer that is given no values keeps what the device has there, around any pointers.
static bool fill_buffer(const struct session *session, u32 index) {
  const struct attempt *attempt = session->attempt;
  const struct buffer *buffer = &attempt->launch->buffers.items[index];
  if (!fill_has_values(&buffer->fill) && !buffer->pointers.count) return true;
  if (!fill_has_values(&buffer->fill) && !copy_buffer(session, index, false)) return false;
  launch_memory_fill(&attempt->memory, attempt->launch, index);
  return copy_buffer(session, index, true);
}

// The runtime takes a size that the kernel requires from its metadata.
static bool needs_cluster_attribute(const struct launch *launch) {
  for (int i = 0; i < 3; i++)
    if (MAX(launch->cluster[i], 1) != MAX(launch->kernel->required_cluster[i], 1)) return true;
  return false;
}

static bool queue_launch(const struct session *session, struct ihipModuleSymbol_t *function, struct blob *arguments) {
  const struct launch *launch = session->attempt->launch;
  void *extra[] = {as_pointer(HIP_EXTRA_POINTER), arguments->bytes, as_pointer(HIP_EXTRA_SIZE), &arguments->size,
                   as_pointer(HIP_EXTRA_END)};
  u32 grid[3], block[3], items[3];
  bool is_whole = true;
  for (int i = 0; i < 3; i++) {
    grid[i] = MAX(launch->grid[i], 1);
    block[i] = MAX(launch->block[i], 1);
    items[i] = (grid[i] - 1) * block[i] + (launch->last_block[i] ? launch->last_block[i] : block[i]);
    is_whole &= items[i] == grid[i] * block[i];
  }
  if (needs_cluster_attribute(launch)) {
    struct hip_launch_attribute cluster = {
        HIP_ATTRIBUTE_CLUSTER, {MAX(launch->cluster[0], 1), MAX(launch->cluster[1], 1), MAX(launch->cluster[2], 1)}};
    struct hip_launch_config config = {
        {grid[0], grid[1], grid[2]}, {block[0], block[1], block[2]}, launch->dynamic_lds, NULL, &cluster, 1};
    return (is_whole || fail(&session->attempt->error, "HIP cannot launch clusters with partial workgroups")) &&
           HAS(hipDrvLaunchKernelEx) && CALL(hipDrvLaunchKernelEx, &config, function, NULL, extra);
  }
  if (is_whole)
    return CALL(hipModuleLaunchKernel, function, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                launch->dynamic_lds, NULL, NULL, extra);
  return HAS(hipExtModuleLaunchKernel) &&
         CALL(hipExtModuleLaunchKernel, function, items[0], items[1], items[2], block[0], block[1], block[2],
              launch->dynamic_lds, NULL, NULL, extra, NULL, NULL, 0);
}

static bool run_launch(struct session *session) {
  struct attempt *attempt = session->attempt;
  const struct launch *launch = attempt->launch;
  struct ihipModuleSymbol_t *function;
  if (!CALL(hipModuleLoadData, &session->module, launch->object->bytes))
    return fail_within(&attempt->error, "%s does not load this code for %s",
                       *attempt->device_name ? attempt->device_name : "the GPU", launch->object->target);
  bool ok = CALL(hipModuleGetFunction, &function, session->module, launch->kernel->name) &&
            (!launch->stack_bytes ||
             (HAS(hipDeviceSetLimit) && CALL(hipDeviceSetLimit, HIP_LIMIT_STACK_SIZE, launch->stack_bytes)));
  for (u32 i = 0; ok && i < launch->buffers.count; i++) ok = place_buffer(session, i);
  for (u32 i = 0; ok && i < launch->buffers.count; i++) ok = fill_buffer(session, i);
  struct blob arguments;
  if (!ok || !launch_memory_arguments(&attempt->memory, launch, &arguments, &attempt->error)) return false;
  attempt->stage = STAGE_RUNNING;
  ok = queue_launch(session, function, &arguments);
  if (!ok && attempt->status < HIP_ERROR_ILLEGAL_ADDRESS && attempt->status != HIP_ERROR_NO_DEVICE)
    attempt->stage = STAGE_PREPARING; // refused
  ok = ok && succeeded(session, "hipDeviceSynchronize", session->hip.hipDeviceSynchronize());
  blob_free(&arguments);
  for (u32 i = 0; ok && i < launch->buffers.count; i++) ok = copy_buffer(session, i, false);
  return ok;
}

void attempt_run(void *context) {
  struct attempt *attempt = context;
  const struct launch *launch = attempt->launch;
  struct session session = {.attempt = attempt};
  if (!open_device(&session)) return;
  attempt->stage = STAGE_PREPARING;
  if (!(launch ? run_launch(&session) : check_health(&session))) return;
  attempt->stage = STAGE_DONE;
  for (u32 i = 0; launch && session.hip.hipFree && i < launch->buffers.count; i++)
    if (!launch->buffers.items[i].is_variable) session.hip.hipFree(as_pointer(attempt->memory.addresses[i]));
  if (launch && session.hip.hipModuleUnload) session.hip.hipModuleUnload(session.module);
}
