// Advice about managed memory. It never moves, so the advice is only checked and kept, by the page.
#include "tools/hip/memory.h"
#include "tools/hip/streams.h"

enum { PAGE = 4096, CPU = -1, NO_DEVICE = -2 };
// hipMemoryAdvise, in which the next number takes each back; and hipMemRangeAttribute.
enum { SET_READ_MOSTLY = 1, SET_PREFERRED = 3, SET_ACCESSED_BY = 5, SET_COARSE_GRAIN = 100, PREFETCH = 1001 };
enum { READ_MOSTLY = 1, PREFERRED, ACCESSED_BY, LAST_PREFETCH, COHERENCY = 100 };

struct page_advice {
  u64 accessed_by; // a bit for each GPU
  bool is_accessed_by_cpu, is_read_mostly, is_coarse_grained;
  u8 preferred, prefetched; // devices, less NO_DEVICE
};

struct pages {
  struct page_advice *first, *end;
};

// There are none for memory that is not the runtime's.
static hip_status find_pages(const void *pointer, u64 bytes, struct pages *pages) {
  struct hip_block *block = block_holding(pointer);
  u64 offset = block ? (uintptr_t)pointer - block->address : 0;
  *pages = (struct pages){0};
  if (!pointer || !bytes || (block && bytes > block->bytes - offset)) return hipErrorInvalidValue;
  if (!block || !is_on_host(block)) return hipSuccess;
  if (!block->advice) block->advice = allocate(divide_up(block->bytes, PAGE) * sizeof *block->advice);
  *pages = (struct pages){block->advice + offset / PAGE, block->advice + divide_up(offset + bytes, PAGE)};
  return hipSuccess;
}

static void advise_page(struct page_advice *page, u32 advice, bool sets, int device) {
  if (advice == SET_READ_MOSTLY) page->is_read_mostly = sets;
  else if (advice == SET_COARSE_GRAIN) page->is_coarse_grained = sets;
  else if (advice == SET_PREFERRED) page->preferred = sets ? (u8)(device - NO_DEVICE) : 0;
  else if (advice == PREFETCH) page->prefetched = (u8)(device - NO_DEVICE);
  else if (device == CPU) page->is_accessed_by_cpu = sets;
  else page->accessed_by = (page->accessed_by & ~(1ULL << device)) | (u64)sets << device;
}

static hip_status advise(const void *pointer, u64 bytes, u32 given, int device) {
  bool sets = given >= SET_COARSE_GRAIN ? given != SET_COARSE_GRAIN + 1 : given % 2;
  u32 advice = given - !sets;
  if (advice != SET_READ_MOSTLY && device != CPU && !is_gpu(device)) return hipErrorInvalidDevice;
  struct pages pages;
  if (find_pages(pointer, bytes, &pages) ||
      (advice > SET_ACCESSED_BY && advice != SET_COARSE_GRAIN && advice != PREFETCH))
    return hipErrorInvalidValue;
  for (struct page_advice *page = pages.first; page < pages.end; page++) advise_page(page, advice, sets, device);
  if (advice == SET_COARSE_GRAIN && pages.first) consan_advise_coarse_grain(runtime.device, (uintptr_t)pointer, sets);
  return hipSuccess;
}

static int value_of(const struct page_advice *page, u32 attribute) {
  return attribute == READ_MOSTLY ? page->is_read_mostly
         : attribute == COHERENCY ? page->is_coarse_grained
                                  : NO_DEVICE + (attribute == PREFERRED ? page->preferred : page->prefetched);
}

static void list_accessors(int *devices, size_t room, struct pages pages) {
  u64 gpus = ~0ULL;
  bool has_cpu = true;
  for (const struct page_advice *page = pages.first; page < pages.end; page++)
    gpus &= page->accessed_by, has_cpu &= page->is_accessed_by_cpu;
  size_t count = 0;
  EACH_BIT (gpu, gpus)
    if (count < room) devices[count++] = (int)gpu;
  if (has_cpu && count < room) devices[count++] = CPU;
  while (count < room) devices[count++] = NO_DEVICE;
}

static hip_status get_attribute(int *value, size_t size, u32 attribute, const void *pointer, u64 bytes) {
  enum { MIXED_COHERENCY = 2 };
  struct pages pages;
  if (!value || !size || size % sizeof *value || find_pages(pointer, bytes, &pages)) return hipErrorInvalidValue;
  const struct hip_block *block = block_holding(pointer);
  if (attribute == COHERENCY && block && block->kind != BLOCK_MANAGED) return ANSWER(value, !is_fine_grained(block));
  if (!block || block->kind != BLOCK_MANAGED) return hipErrorInvalidValue;
  if (attribute == ACCESSED_BY) return list_accessors(value, size / sizeof *value, pages), hipSuccess;
  if (size != sizeof *value || !attribute || (attribute > LAST_PREFETCH && attribute != COHERENCY))
    return hipErrorInvalidValue;
  *value = value_of(pages.first, attribute);
  for (const struct page_advice *page = pages.first; page < pages.end; page++)
    if (value_of(page, attribute) != value_of(pages.first, attribute))
      *value = attribute == READ_MOSTLY ? false : attribute == COHERENCY ? MIXED_COHERENCY : NO_DEVICE;
  return hipSuccess;
}

static hip_status get_attributes(int *const *values, const size_t *sizes, const u32 *attributes, size_t count,
                                 const void *pointer, u64 bytes) {
  hip_status status = values && sizes && attributes && count ? hipSuccess : hipErrorInvalidValue;
  for (size_t i = 0; i < count && !status; i++)
    status = get_attribute(values[i], sizes[i], attributes[i], pointer, bytes);
  return status;
}

HIP_CALL(hipMemAdvise, (void *pointer, size_t bytes, u32 advice, int device), advise(pointer, bytes, advice, device))
HIP_CALL(hipMemPrefetchAsync, (void *pointer, size_t bytes, int device, void *stream),
         find_stream(stream) ? advise(pointer, bytes, PREFETCH, device) : hipErrorContextIsDestroyed)
HIP_CALL(hipStreamAttachMemAsync, (UNUSED void *stream, void *pointer, size_t bytes, UNUSED u32 flags),
         find_pages(pointer, MAX(bytes, 1), &(struct pages){0}))
HIP_CALL(hipMemRangeGetAttribute, (int *value, size_t size, u32 attribute, void *pointer, size_t bytes),
         get_attribute(value, size, attribute, pointer, bytes))
HIP_CALL(hipMemRangeGetAttributes,
         (int **values, size_t *sizes, u32 *attributes, size_t count, void *pointer, size_t bytes),
         get_attributes(values, sizes, attributes, count, pointer, bytes))
