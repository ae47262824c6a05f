// Findings for accesses outside any allocation, inside a freed one, or past LDS or scratch.
#include "checkers/bounds.h"

#include "memmodel/rights.h"

#include <inttypes.h>

static void describe_global(struct finding *finding, struct arena *arena, const struct stray_event *event,
                            u64 address) {
  const struct allocation *near = event->near;
  const char *role = finding->sites[0].role;
  finding->offset = (i64)(address - (near ? near->address : 0));
  finding->buffer = near;
  if (!near) {
    finding->message = address < 4096
                           ? arena_format(arena, "this %s goes through a null pointer", role)
                           : arena_format(arena, "this %s is at 0x%" PRIx64 ", near no allocation", role, address);
    finding->detail = "A GPU would stop with a memory fault.";
    if (!event->meant) return;
    finding->detail = arena_format(arena,
                                   "Its low half is that of byte %" PRIu64
                                   " of %s, so a 32-bit offset has wrapped, a carry into the high half "
                                   "was lost, or the low half was sign-extended. A GPU would stop with a memory fault.",
                                   event->meant_offset, event->meant->name);
    finding->fix = "compute the address in 64 bits: widen the index before multiplying, and carry into the high half";
  } else if (event->is_lost_atomic) {
    finding->message = "this atomic can be lost on the host's memory";
    finding->detail =
        "The buffer is fine-grained, and PCIe carries only integer additions, exchanges and compare-and-swaps. "
        "Where a GPU is attached by that, this target drops the operation or does not carry it out atomically.";
    finding->fix = "keep the value in device memory, make the buffer coarse-grained, or use a compare-and-swap loop, "
                   "as -mno-unsafe-fp-atomics does for floats";
  } else if (event->is_outside_views) {
    finding->message = arena_format(arena, "this %s is outside the view that the launch was given", role);
    finding->detail = "It is within the view's storage, so it touches other elements and does not fault.";
    finding->fix = "check the mask and the strides against the view's shape";
  } else if (event->is_outside_blocks) {
    finding->message = arena_format(arena, "this %s is in no block that the kernel's malloc has handed out", role);
    finding->fix = "check the index against the block's size, and that the block has not been freed";
  } else if (!near->host) {
    finding->message = arena_format(arena, "this %s is of memory that has been freed", role);
    finding->fix = "wait for the kernel before freeing its buffers, and do not pass them again afterwards";
  } else if (!(rights_readers(near, address + event->access->bytes - 1) >> event->event.group->work->gpu & 1)) {
    bool is_of_peer = rights_readers(near, address + event->access->bytes - 1);
    finding->message = arena_format(arena, "this %s is of memory that %s", role,
                                    is_of_peer ? "only other devices may access" : "is not mapped for any device");
    finding->detail = "A GPU would stop with a memory fault.";
    finding->fix = is_of_peer ? "call hipDeviceEnablePeerAccess on this device first; for a pool hipMemPoolSetAccess, "
                                "and for a mapping hipMemSetAccess"
                              : "map the range with hipMemMap, and open it with hipMemSetAccess";
  } else if (allocation_holds(near, address, event->access->bytes)) {
    finding->message = arena_format(arena, "this %s is to read-only memory", role);
    finding->detail = "A GPU would stop with a memory fault.";
  } else {
    finding->message = arena_format(arena, "this %s is %s of its buffer", role,
                                    finding->offset < 0 ? "before the start" : "past the end");
    finding->detail =
        arena_format(arena, "It touches %u bytes at offset %" PRId64 ", and the buffer holds %" PRIu64 ".",
                     event->access->bytes, finding->offset, near->bytes);
    finding->fix = "check the index against the buffer's size, or pass a larger buffer";
  }
}

static void describe(struct finding *finding, struct arena *arena, const void *context) {
  const struct stray_event *event = context;
  const struct access *access = event->access;
  const char *role = finding->sites[0].role;
  u32 offset = access->offset[finding->sites[0].lane];
  finding->offset = offset;
  if (event->is_misaligned) {
    finding->space = NULL;
    finding->message = arena_format(arena, "this scalar %s has a misaligned address", role);
    finding->detail = "A GPU drops the low bits of each part of the address, and so uses other bytes than were meant.";
    finding->fix = "align the pointer, or tell the compiler that it is not aligned (memcpy, or a packed type)";
  } else if (access->space == SPACE_GLOBAL) {
    describe_global(finding, arena, event, access->base + offset);
  } else if (access->space == SPACE_LDS) {
    finding->message = arena_format(arena, "this %s is outside the workgroup's LDS", role);
    finding->detail = arena_format(arena, "The launch has %u bytes of it. %s", event->limit,
                                   event->still_happens ? "A GPU rounds that up, so this works there by luck."
                                                        : "A GPU drops such a write, and such a read gives 0.");
    finding->fix = "check the index, or ask for more LDS (--lds, for a dynamic array)";
    if (!finding->is_warning) return;
    finding->detail = "The workgroup has all the LDS that it can, so a GPU drops the write. It is only a warning, "
                      "since MIOpen, which AMD ships, drops lanes so on purpose.";
    finding->fix = "nothing, if the write is meant to be dropped; otherwise check the index";
  } else {
    bool stack = event->event.group->work->program->kernel->dynamic_stack;
    finding->message =
        arena_format(arena, "this %s is outside the work-item's %s", role, stack ? "stack" : "scratch memory");
    finding->detail = arena_format(arena, "Each work-item has %u bytes.", event->limit);
    finding->fix = stack ? "check the index and the depth of recursion, or ask for a larger stack"
                         : "check the index into the private array";
  }
}

// Where a workgroup owns all the LDS that it can have, aiming past the end is a way to drop a lane's write.
static bool is_dropped_on_purpose(const struct stray_event *event) {
  const struct access *access = event->access;
  return access->space == SPACE_LDS && access->kind == ACCESS_STORE &&
         event->limit >= access->insn->program->config.target->max_lds &&
         access->insn->program->object->language == LANGUAGE_ASSEMBLY;
}

void report_stray(struct findings *findings, const struct stray_event *event) {
  struct site site = event_site(&event->event, access_role(event->access->kind), __builtin_ctzll(event->lanes));
  findings_add(findings,
               &(struct finding){
                   .kind = event->is_misaligned                ? "misaligned"
                           : event->is_lost_atomic             ? "lost-atomic"
                           : event->near && !event->near->host ? "use-after-free"
                                                               : "out-of-bounds",
                   .is_warning = event->is_outside_views || event->is_lost_atomic || is_dropped_on_purpose(event),
                   .moment = group_now(event->event.group),
                   .count = (u64)__builtin_popcountll(event->lanes),
                   .sites = &site,
                   .site_count = 1,
                   .space = space_name(event->access->space),
                   .describe = describe,
                   .context = event,
               });
}

static void on_stray(void *state, const struct stray_event *event) {
  report_stray(((const struct check_context *)state)->findings, event);
}

const struct checker bounds_checker = {.name = "bounds", .on_stray = on_stray};
