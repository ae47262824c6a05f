// A linked AMDGPU code object, versions 4 to 6: its kernels, symbols, memory image and line tables.
// An `address` here is the ELF virtual address, which is also the offset in the loaded image.
#pragma once

#include "support/arena.h"
#include "support/error.h"
#include "support/map.h"

struct kernel_argument {
  const char *name, *type_name; // "" where the metadata has none
  const char *kind;             // .value_kind: "by_value", "global_buffer", "hidden_block_count_x", ...
  u32 offset, size, pointee_align;
  bool hidden;
};

// The 64 bytes that the hardware reads at launch (AMDGPUUsage, "Kernel Descriptor").
struct kernel_descriptor {
  u32 group_segment_fixed_size, private_segment_fixed_size, kernarg_size;
  u8 reserved0[4];
  i64 kernel_code_entry_byte_offset;
  u8 reserved1[20];
  u32 compute_pgm_rsrc3, compute_pgm_rsrc1, compute_pgm_rsrc2;
  u16 kernel_code_properties, kernarg_preload;
  u8 reserved2[4];
};

struct kernel {
  const struct code_object *object;
  const char *name;       // as in the symbol table
  const char *plain_name; // demangled
  u64 entry, descriptor_address;
  struct kernel_descriptor descriptor;
  struct kernel_argument *arguments; // the explicit ones first; each lies inside kernarg_size
  u32 argument_count, explicit_count, kernarg_size;
  u32 required_block[3], required_cluster[3]; // 0 where free
  u32 max_block;                              // work-items
  u32 sgpr_count, vgpr_count, agpr_count;     // as the metadata says; the hardware goes by the descriptor
  bool dynamic_stack;
  // Taken to be linked with libclc, which reads the dimensions and the global offset as the first four hidden words,
  // whatever the metadata says lies there.
  bool has_mesa_arguments;
  bool has_metadata;                  // hand-written assembly may have only a descriptor
  bool has_unlisted_arguments;        // it has room for some, and the file does not say what they are
  bool is_constructor, is_destructor; // of device variables: a runtime runs these, once, on one work-item
};

struct symbol {
  const char *name;
  u64 address, size;
  bool is_function, is_local;
};

enum language { LANGUAGE_C, LANGUAGE_TRITON, LANGUAGE_ASSEMBLY }; // the first takes in HIP and OpenCL

struct code_object {
  const u8 *bytes; // our own copy of the file
  size_t size;
  u64 hash; // FNV-1a of the file
  u32 version;
  const char *target; // "gfx942", "gfx11-generic", ...
  bool needs_xnack;   // built for xnack+, so that a page fault replays the access
  enum language language;
  u32 clang_version; // the major one of the first clang that has signed the file, or 0
  const u8 *text;
  u64 text_address, text_size;
  u64 image_size;
  u64 writable_address; // the image is read-only below this
  struct kernel *kernels;
  struct symbol *symbols; // functions and variables, by address
  const char **printf_formats;
  u32 kernel_count, symbol_count, printf_count;
  struct arena arena;
  struct map symbols_by_name;
  struct image *image;           // segments and relocations
  struct debug_info *debug_info; // opened on first use
};

// Refuses an image over 16 GiB, more than 64 segments, and a kernel with over 1 MiB of arguments.
struct code_object *code_object_open(const void *bytes, size_t size, struct error *error);
void code_object_close(struct code_object *object);

// Fills `image`, which is image_size zeroed bytes, with the segments, relocated for device address `base`.
void code_object_load(const struct code_object *object, u8 *image, u64 base);

const struct symbol *code_object_symbol_named(const struct code_object *object, const char *name);
const struct symbol *code_object_symbol_at(const struct code_object *object, u64 address); // the one that holds it
u32 code_object_symbols_up_to(const struct code_object *object, u64 address); // how many start at or before it

struct source_frame {
  const char *function, *file, *directory; // "" where unknown; a relative `file` is found from `directory`
  u32 line, column;
  bool is_near; // the instruction has no line, and this is that of the nearest
};

// The source position of an instruction, then each place that it was inlined into. Returns how many were stored:
// none without line tables. The texts live as long as the object. Not for two threads at once.
u32 code_object_locate(struct code_object *object, u64 address, struct source_frame *frames, u32 capacity);
// From the metadata, or else from full debug information; NULL if neither has it.
const char *kernel_argument_name(struct code_object *object, const struct kernel *kernel, u32 index);
