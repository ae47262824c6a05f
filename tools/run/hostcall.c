// A wave pops a packet from the free stack, fills a slot for each lane, pushes it on the ready stack and polls until
// the host clears its flag. The layout is that of ROCm's device library (ockl, hostcall_impl.cl and services.cl). A
// kernel can write any of it, so nothing that is read here is used as a host address.
#include "tools/run/hostcall.h"

#include "support/map.h"
#include "support/vec.h"
#include "tools/common/text.h"
#include "tools/run/device_printf.h"
#include "tools/run/host_memory.h"

// A wave never asks whether the free stack is empty, so there are more packets than any target has resident waves.
enum { PACKETS = 1 << 15, SLOT_WORDS = 8, SLAB_BYTES = 2 << 20, MOST_MESSAGE_WORDS = 1 << 20 };
enum { SERVICE_PRINTF = 2, SERVICE_MEMORY = 3 };
enum { MESSAGE_BEGINS = 1, MESSAGE_ENDS = 2, MESSAGE_LENGTH_AT = 5, MESSAGE_ID_AT = 8 };

struct shared {
  struct control {
    u64 headers, payloads, doorbell;
    u64 free_stack, ready_stack; // a packet's index, under a tag that makes it non-zero
    u64 index_mask;
  } control;
  _Alignas(64) u64 doorbell[8];
  struct header {
    u64 next, lanes;
    u32 service, is_waiting;
  } headers[PACKETS];
  _Alignas(4096) u64 payloads[PACKETS][64][SLOT_WORDS];
};

typedef VEC(u64) word_vector;

struct hostcall {
  struct consan_device *device;
  struct shared *shared;
  FILE *out;
  struct map messages;    // those that have begun, by id
  struct map allocations; // those made for kernels, by address
  u64 message_count, allocation_count;
  bool has_slabs;
};

struct hostcall *hostcall_create(struct consan_device *device, u64 *host_addresses_used, FILE *out) {
  struct shared *shared = host_memory_allocate(host_addresses_used, sizeof *shared, false);
  if (!shared) return NULL;
  if (!consan_map_host(device, shared, sizeof *shared, "the hostcall buffer", CONSAN_MEMORY_UNCHECKED)) {
    host_memory_free(shared, sizeof *shared);
    return NULL;
  }
  shared->control = (struct control){(uintptr_t)shared->headers, (uintptr_t)shared->payloads,
                                     (uintptr_t)shared->doorbell, .free_stack = PACKETS, .index_mask = PACKETS - 1};
  for (u64 i = 0; i + 1 < PACKETS; i++) shared->headers[i].next = i + 1;
  struct hostcall *hostcall = NEW(struct hostcall);
  *hostcall = (struct hostcall){.device = device, .shared = shared, .out = out};
  return hostcall;
}

static void destroy_message(word_vector *message) {
  VEC_FREE(message);
  free(message);
}

void hostcall_destroy(struct hostcall *hostcall) {
  if (!hostcall) return;
  consan_free(hostcall->device, hostcall_buffer(hostcall));
  host_memory_free(hostcall->shared, sizeof *hostcall->shared);
  MAP_EACH (entry, &hostcall->messages) destroy_message(entry->value);
  map_free(&hostcall->messages);
  map_free(&hostcall->allocations);
  free(hostcall);
}

u64 hostcall_buffer(const struct hostcall *hostcall) { return (uintptr_t)hostcall->shared; }

// A message comes up to seven words at a time. Its first word chooses the stream.
static void serve_printf(struct hostcall *hostcall, u64 *slot) {
  if (slot[0] & MESSAGE_BEGINS) {
    slot[0] = (slot[0] & low_bits(MESSAGE_ID_AT) & ~(u64)MESSAGE_BEGINS) | ++hostcall->message_count << MESSAGE_ID_AT;
    map_put(&hostcall->messages, hostcall->message_count, NEW(word_vector));
  }
  u64 id = slot[0] >> MESSAGE_ID_AT;
  word_vector *message = map_get(&hostcall->messages, id);
  if (!message) return;
  for (u64 i = 0; i < bit_field(slot[0], MESSAGE_LENGTH_AT, 3) && message->count < MOST_MESSAGE_WORDS; i++)
    VEC_PUSH(message, slot[1 + i]);
  if (!(slot[0] & MESSAGE_ENDS)) return;
  if (message->count)
    slot[0] = (u64)device_printf(message->items[0] & 1 ? stderr : hostcall->out, NULL, (const u8 *)(message->items + 1),
                                 (message->count - 1) * sizeof(u64));
  map_remove(&hostcall->messages, id);
  destroy_message(message);
}

// Frees the address in the first word, or else allocates the size in the second.
static void serve_memory(struct hostcall *hostcall, u64 *slot) {
  if (slot[0] && map_get(&hostcall->allocations, slot[0])) {
    map_remove(&hostcall->allocations, slot[0]);
    consan_free(hostcall->device, slot[0]);
  } else if (!slot[0]) {
    char *name = format_text("device malloc #%llu", (unsigned long long)++hostcall->allocation_count);
    // The library hands out a slab's blocks, and takes them back, by relaxed atomics, so their reuse would be a race.
    bool is_slab = slot[1] == SLAB_BYTES;
    if (is_slab && !hostcall->has_slabs)
      tell("note", "a kernel's malloc of up to 3 KiB gives memory that is not checked for races");
    hostcall->has_slabs |= is_slab;
    slot[0] =
        consan_allocate(hostcall->device, slot[1], name, is_slab ? CONSAN_MEMORY_UNCHECKED | CONSAN_MEMORY_SLAB : 0);
    if (slot[0]) map_put(&hostcall->allocations, slot[0], hostcall);
    free(name);
  }
}

bool hostcall_serve(struct hostcall *hostcall) {
  struct shared *shared = hostcall->shared;
  if (!shared->control.ready_stack) return false;
  VEC(u32) ready = {0};
  for (u64 top = shared->control.ready_stack; top && ready.count < PACKETS; top = shared->headers[top % PACKETS].next)
    VEC_PUSH(&ready, (u32)(top % PACKETS));
  shared->control.ready_stack = 0;
  while (ready.count) {
    u32 packet = ready.items[--ready.count];
    struct header *header = &shared->headers[packet];
    EACH_BIT (lane, header->lanes) {
      if (header->service == SERVICE_PRINTF) serve_printf(hostcall, shared->payloads[packet][lane]);
      if (header->service == SERVICE_MEMORY) serve_memory(hostcall, shared->payloads[packet][lane]);
    }
    // A call for another service is never answered, so that the run cannot end as if it had been.
    if (header->service == SERVICE_PRINTF || header->service == SERVICE_MEMORY) header->is_waiting = false;
  }
  VEC_FREE(&ready);
  fflush(hostcall->out);
  return true;
}
