// Finding code objects in the files that hold them.
#include "loader/code_object.h"
#include "loader/container.h"
#include "support/hash.h"
#include "tests/loader/samples.h"

#include <zlib.h>

#define HIP "clang-22 -xhip -nogpulib -nogpuinc -O2 -fPIC --offload-arch=gfx942:xnack+,gfx1201 "
#define BUNDLE HIP "-DNAME=a --cuda-device-only in -o out "

static const char source[] = "struct dim3 { unsigned x, y, z; };\n"
                             "extern \"C\" int hipLaunchKernel(const void *, dim3, dim3, void **, long, void *);\n"
                             "extern \"C\" __attribute__((global)) void NAME(int *out) { *out = 1; }";

// Each entry as "BUNDLE:TARGET:KERNEL ".
static void assert_holds(struct container *container, struct error *error, const char *wanted) {
  cr_assert(container, "%s", error->message);
  char listed[256] = "", *end = listed;
  size_t count;
  const struct container_entry *entries = container_entries(container, &count);
  for (const struct container_entry *entry = entries; entry < entries + count; entry++) {
    const void *bytes = container_extract(container, entry, error);
    struct code_object *object = bytes ? code_object_open(bytes, entry->size, error) : NULL;
    cr_assert(object, "%s", error->message);
    cr_assert_str_eq(object->target, entry->target);
    end += sprintf(end, "%u:%s:%s ", entry->bundle, entry->target, object->kernels->name);
    code_object_close(object);
  }
  cr_assert_str_eq(listed, wanted);
  container_close(container);
}

static void assert_holds_with_or_without_its_size(struct sample sample, const char *wanted) {
  struct error error;
  assert_holds(container_open(sample.bytes, sample.size, &error), &error, wanted);
  assert_holds(container_open_unsized(sample.bytes, &error), &error, wanted);
  free(sample.bytes);
}

Test(container, a_plain_code_object_is_its_one_entry) {
  assert_holds_with_or_without_its_size(make_sample(KERNEL "k(void) {}", CLANG "-mcpu=gfx950 -xc in -o out"),
                                        "0:gfx950:k ");
}

Test(container, a_bundle_has_an_entry_for_each_target_however_it_is_compressed) {
  const char *commands[] = {BUNDLE, "COMPRESSED_BUNDLE_FORMAT_VERSION=2 " BUNDLE "--offload-compress",
                            "COMPRESSED_BUNDLE_FORMAT_VERSION=3 " BUNDLE "--offload-compress"};
  for (size_t i = 0; i < COUNT_OF(commands); i++) {
    struct sample sample = make_sample(source, commands[i]);
    cr_assert(i == 0 || (memcmp(sample.bytes, "CCOB", 4) == 0 && sample.bytes[4] == i + 1));
    assert_holds_with_or_without_its_size(sample, "0:gfx1201:a 0:gfx942:a ");
  }
}

// clang takes zlib only where it was built without zstd.
Test(container, a_bundle_may_be_compressed_with_zlib) {
  struct sample plain = make_sample(source, BUNDLE), packed = {allocate(plain.size * 2), 0};
  uLongf size = plain.size;
  cr_assert_eq(compress(packed.bytes + 24, &size, plain.bytes, plain.size), Z_OK);
  packed.size = size + 24;
  memcpy(packed.bytes, "CCOB\2\0\0", 8);
  memcpy(packed.bytes + 8, (u32[]){packed.size, plain.size}, 8);
  assert_holds_with_or_without_its_size(packed, "0:gfx1201:a 0:gfx942:a ");
  free(plain.bytes);
}

Test(container, a_host_library_has_a_bundle_for_each_translation_unit) {
  assert_holds_with_or_without_its_size(make_sample(source,
                                                    HIP "-DNAME=a -c in -o a.o --offload-compress;" HIP
                                                        "-DNAME=b -c in -o b.o; ld.lld-22 -shared a.o b.o -o out"),
                                        "0:gfx1201:a 0:gfx942:a 1:gfx1201:b 1:gfx942:b ");
}

Test(container, a_host_file_without_machine_code_says_why) {
  const char *cases[][2] = {{"cp /bin/true out", "no HIP device code"},
                            {HIP "-DNAME=a -fgpu-rdc -c in -o out", "--hip-link"}};
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    struct sample sample = make_sample(source, cases[i][0]);
    struct error error;
    cr_assert_null(container_open(sample.bytes, sample.size, &error));
    ASSERT_HOLDS(error.message, cases[i][1]);
    free(sample.bytes);
  }
}

Test(container, a_bundle_that_is_cut_short_is_refused) {
  const char *commands[] = {BUNDLE, BUNDLE "--offload-compress"};
  for (size_t i = 0; i < COUNT_OF(commands); i++) {
    struct sample sample = make_sample(source, commands[i]);
    for (size_t size = 24; size < sample.size - 1; size += 1 + size / 16) {
      u8 *cut = memcpy(allocate_raw(size), sample.bytes, size);
      struct error error;
      cr_assert_null(container_open(cut, size, &error), "%zu of %zu", size, sample.size);
      ASSERT_HOLDS(error.message, "truncated");
      free(cut);
    }
    free(sample.bytes);
  }
}

Test(container, no_damage_to_a_bundle_puts_an_entry_outside_it) {
  struct sample sample = make_sample(source, BUNDLE);
  for (u64 trial = 0; trial < 2000; trial++) {
    u8 *damaged = &sample.bytes[hash_pair(trial, 0) % 256], before = *damaged;
    *damaged = (u8)hash_pair(trial, 1);
    struct error error;
    struct container *container = container_open(sample.bytes, sample.size, &error);
    size_t count = 0;
    const struct container_entry *entries = container ? container_entries(container, &count) : NULL;
    for (size_t i = 0; i < count; i++) {
      const u8 *bytes = container_extract(container, &entries[i], &error);
      if (bytes < sample.bytes || bytes + entries[i].size > sample.bytes + sample.size) cr_assert_fail("%lu", trial);
    }
    container_close(container);
    *damaged = before;
  }
  free(sample.bytes);
}
