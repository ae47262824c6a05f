// Access between devices. Every pair is linked, as by XGMI, and a kernel reaches a peer's memory once that is enabled.
#include "tools/hip/memory.h"

enum { LINK_XGMI = 4, LAST_LINK_ATTRIBUTE = 3, ARRAY_ACCESS = 3 };

// A pool's memory has a list of its own, which enabling access does not change.
void open_block(const struct hip_block *block) {
  if (block->kind != BLOCK_DEVICE || gpu_count() == 1) return;
  u64 gpus = 1ULL << block->gpu | block->visitors | (block->is_of_pool ? 0 : runtime.gpus[block->gpu].visitors);
  consan_set_access(runtime.device, block->address, block->bytes, gpus, gpus);
}

void open_all_blocks(void) {
  MAP_EACH (entry, &runtime.blocks) open_block(entry->value);
}

static hip_status change_access(int peer, bool enables) {
  if (!is_gpu(peer) || (u32)peer == caller.gpu) return hipErrorInvalidDevice;
  u64 *visitors = &runtime.gpus[peer].visitors;
  if ((*visitors >> caller.gpu & 1) == enables)
    return enables ? hipErrorPeerAccessAlreadyEnabled : hipErrorPeerAccessNotEnabled;
  if (!enables) run_toward(NULL, UINT64_MAX); // what was queued before still has access
  *visitors ^= 1ULL << caller.gpu;
  open_all_blocks();
  return hipSuccess;
}

static hip_status get_link_attribute(int *value, u32 attribute, int from, int to) {
  if (!value) return hipErrorInvalidValue;
  if (from == to || !is_gpu(from) || !is_gpu(to)) return hipErrorInvalidDevice;
  return attribute > LAST_LINK_ATTRIBUTE ? hipErrorInvalidValue
                                         : ANSWER(value, attribute ? attribute != ARRAY_ACCESS : LINK_XGMI);
}

static hip_status get_link(int from, int to, u32 *type, u32 *hops) {
  if (!type || !hops || from == to || from < 0 || to < 0) return hipErrorInvalidValue;
  return check_gpu(from) ?: check_gpu(to) ?: ANSWER(type, LINK_XGMI) ?: ANSWER(hops, 1);
}

HIP_CALL(hipDeviceCanAccessPeer, (int *can, int device, int peer),
         can ? check_gpu(device) ?: check_gpu(peer) ?: ANSWER(can, device != peer) : hipErrorInvalidValue)
HIP_CALL(hipDeviceEnablePeerAccess, (int peer, u32 flags), flags ? hipErrorInvalidValue : change_access(peer, true))
HIP_CALL(hipDeviceDisablePeerAccess, (int peer), change_access(peer, false))
HIP_CALL(hipDeviceGetP2PAttribute, (int *value, u32 attribute, int from, int to),
         get_link_attribute(value, attribute, from, to))
HIP_CALL(hipExtGetLinkTypeAndHopCount, (int from, int to, u32 *type, u32 *hops), get_link(from, to, type, hops))
