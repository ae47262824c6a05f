// v0 is the work-item, v[2:3] an address, v[4:7] data and v[8:15] a result. s2 is the workgroup, s3 counts laps,
// s[4:9] are the buffers, and s[12:15] the one at hand.
#include "tests/emu/tile_program.h"

#include "support/hash.h"

enum { LDS_BYTES = 8192, GROUP_BYTES = 16 * MOST_TILE_ITEMS };

struct author {
  const struct target *target;
  FILE *out;
  u64 random;
  bool is_tidy; // it seldom makes a mistake
  bool synchronises;
};

#define EMIT(author, format, ...) fprintf((author)->out, format "\n" __VA_OPT__(, ) __VA_ARGS__)
#define ONE_OF(author, ...) ((const u32[]){__VA_ARGS__})[below(author, COUNT_OF(((const u32[]){__VA_ARGS__})))]

static u32 below(struct author *author, u32 count) { return (u32)(hash_mix(++author->random) % count); }
static bool errs(struct author *author) { return !below(author, author->is_tidy ? 60 : 5); }
static bool is_wave64(const struct author *author) { return author->target->wave_size == 64; }

static void emit_waits(struct author *author) {
  if (author->target->generation >= GFX12) EMIT(author, "s_wait_loadcnt_dscnt 0\ns_wait_storecnt 0\ns_wait_kmcnt 0");
  else EMIT(author, "s_waitcnt 0%s", author->target->generation == GFX9 ? "" : "\ns_waitcnt_vscnt null, 0");
}

static void emit_barrier(struct author *author) {
  if (author->target->generation >= GFX12) EMIT(author, "s_barrier_signal -1\ns_barrier_wait -1");
  else EMIT(author, "s_barrier");
}

// Into v2. Where `is_own`, no two work-items get the same.
static void emit_offset(struct author *author, u32 bytes, bool is_own) {
  u32 width = ONE_OF(author, 4, 16, 32, 64);
  switch (below(author, is_own ? 4 : 7)) {
  case 0: EMIT(author, "v_xor_b32 v2, %u, v0", ONE_OF(author, 1, 7, 32, 64, 255)); break;
  case 1: EMIT(author, "v_and_b32 v2, 15, v0\nv_lshrrev_b32 v3, 4, v0\nv_lshl_or_b32 v2, v2, 4, v3"); break;
  case 4: EMIT(author, "v_and_b32 v2, %u, v0", width - 1); break;
  case 5: EMIT(author, "v_lshrrev_b32 v2, %d, v0", __builtin_ctz(width)); break;
  case 6: EMIT(author, "v_mad_u32_u24 v2, v0, v0, s2\nv_and_b32 v2, 255, v2"); break;
  default: EMIT(author, "v_mov_b32 v2, v0");
  }
  u32 stride = is_own || below(author, 2) ? bytes : ONE_OF(author, 4, 16);
  EMIT(author, "v_mul_u32_u24 v2, %u, v2", stride);
}

static void emit_lds_access(struct author *author, bool stores, u32 bytes) {
  static const char *const narrow_loads[][4] = {{"u8", "i8", "u8_d16", "i8_d16_hi"},
                                                {"u16", "i16", "u16_d16", "u16_d16_hi"}};
  u32 offset = errs(author) && !below(author, 8) ? LDS_BYTES - 512 : ONE_OF(author, 0, 0, 16, 1024, 4096),
      last = (bytes + 3) / 4 - 1;
  if ((bytes == 4 || bytes == 8) && !below(author, 3)) {
    u32 first = ONE_OF(author, 0, 0, 3), second = ONE_OF(author, 0, 1, 4, 4);
    const char *far = below(author, 4) ? "st64" : "";
    if (stores)
      EMIT(author, "ds_write2%s_b%u v2, v[4:%u], v[6:%u] offset0:%u offset1:%u", far, 8 * bytes, 4 + last, 6 + last,
           first, second);
    else EMIT(author, "ds_read2%s_b%u v[8:%u], v2 offset0:%u offset1:%u", far, 8 * bytes, 9 + 2 * last, first, second);
  } else if (stores) {
    EMIT(author, "ds_write_b%u%s v2, v[4:%u] offset:%u", 8 * bytes, bytes < 4 && below(author, 2) ? "_d16_hi" : "",
         4 + last, offset);
  } else if (bytes < 4) {
    EMIT(author, "ds_read_%s v8, v2 offset:%u", narrow_loads[bytes - 1][below(author, 4)], offset);
  } else {
    EMIT(author, "ds_read_b%u v[8:%u], v2 offset:%u", 8 * bytes, 8 + last, offset);
  }
}

static void emit_global_access(struct author *author, bool stores, u32 bytes) {
  static const char *const sizes[] = {[1] = "byte",    [2] = "short",    [4] = "dword",
                                      [8] = "dwordx2", [12] = "dwordx3", [16] = "dwordx4"};
  u32 buffer = 4 + 2 * (errs(author) ? below(author, TILE_BUFFERS) : stores || !below(author, 3));
  u32 pitch = errs(author) ? ONE_OF(author, 0, GROUP_BYTES / 2, 2 * GROUP_BYTES) : GROUP_BYTES;
  u32 offset = errs(author) || (!stores && buffer == 4) ? ONE_OF(author, 0, 16, 48, 1024) : 0,
      last = (bytes + 3) / 4 - 1;
  const char *sign = stores || bytes >= 4 ? "" : below(author, 2) ? "u" : "s";
  char name[32], values[16];
  snprintf(name, sizeof name, "%s_%s%s", stores ? "store" : "load", sign, sizes[bytes]);
  snprintf(values, sizeof values, "v[%u:%u]", stores ? 4 : 8, (stores ? 4 : 8) + last);
  EMIT(author, "s_mul_i32 s10, s2, %u\ns_mov_b64 s[12:13], s[%u:%u]\nv_mad_u32_u24 v2, v2, 1, s10", pitch, buffer,
       buffer + 1);
  u32 form = below(author, author->target->generation == GFX12_5 ? 2 : 3);
  const char *carry = is_wave64(author) ? "vcc" : "vcc_lo", *base = form ? "s[12:13]" : "off",
             *address = form ? "v2" : "v[2:3]";
  if (!form)
    EMIT(author, "v_mov_b32 v3, s13\nv_add_co_u32 v2, %s, s12, v2\ns_nop 4\n%s v3, %s, 0, v3, %s", carry,
         is_wave64(author) ? "v_addc_co_u32" : "v_add_co_ci_u32", carry, carry);
  if (form == 2)
    EMIT(author,
         "s_mov_b32 s14, %u\ns_mov_b32 s15, %#x\ns_mov_b32 s10, 0\nbuffer_%s %s, v2, s[12:15], s10 offen offset:%u",
         below(author, 4) ? TILE_BUFFER_BYTES : 9 * GROUP_BYTES + 200, is_wave64(author) ? 0x20000 : 0x31004000, name,
         values, offset);
  else
    EMIT(author, "global_%s %s, %s, %s offset:%u", name, stores ? address : values, stores ? values : address, base,
         offset);
}

// What makes waves acquire and release.
static void emit_synchronisation(struct author *author) {
  static const char *const returning[] = {
      [GFX9] = "sc0", [GFX11] = "glc", [GFX12] = "th:TH_ATOMIC_RETURN", [GFX12_5] = "th:TH_ATOMIC_RETURN"};
  static const char *const invalidations[] = {[GFX9] = "buffer_inv sc1",
                                              [GFX11] = "buffer_gl0_inv",
                                              [GFX12] = "global_inv scope:SCOPE_DEV",
                                              [GFX12_5] = "global_inv scope:SCOPE_DEV"};
  enum generation generation = author->target->generation;
  EMIT(author, "v_mov_b32 v2, %u", ONE_OF(author, 0, 1024, 4096));
  switch (below(author, 5)) {
  case 0: EMIT(author, "ds_add_rtn_u32 v8, v2, v4"); break;
  case 1:
    EMIT(author, "v_mov_b32 v2, %u\nglobal_atomic_add v8, v2, v4, s[8:9] %s", TILE_BUFFER_BYTES - 4,
         returning[generation]);
    break;
  case 2: EMIT(author, "%s", invalidations[generation]); return;
  default: EMIT(author, "ds_read_b32 v8, v2");
  }
  if (below(author, 4)) emit_waits(author);
  EMIT(author, "v_readfirstlane_b32 s10, v8\nv_mov_b32 v8, 0\ns_cmp_eq_u32 s10, 0\ns_cbranch_scc1 3f\ns_nop 0\n3:");
}

static void emit_step(struct author *author) {
  bool in_lds = below(author, 2), stores = below(author, 2), is_guarded = !below(author, 4),
       is_own = stores && !errs(author);
  u32 bytes = author->is_tidy && !in_lds ? 16 : ONE_OF(author, 1, 2, 4, 4, 4, 8, 12, 16),
      bits = author->target->wave_size;
  if (is_guarded)
    EMIT(author, "v_cmp_gt_u32 %s, %u, v0\ns_and_saveexec_b%u s[16:%u], %s\n%s", bits == 64 ? "vcc" : "vcc_lo",
         ONE_OF(author, 1, 16, 40, 64, 128), bits, 15 + bits / 32, bits == 64 ? "vcc" : "vcc_lo",
         below(author, 4) ? "s_cbranch_execz 2f" : "");
  // Copies of one tile have the same values.
  bool are_copies = stores && in_lds && !below(author, 4);
  if (are_copies) EMIT(author, "v_and_b32 v2, 63, v0\nv_mul_u32_u24 v2, %u, v2", bytes);
  else if (author->is_tidy && !in_lds && !errs(author)) EMIT(author, "v_lshlrev_b32 v2, 4, v0");
  else emit_offset(author, bytes, is_own);
  for (u32 reg = 4; are_copies && reg < 8; reg++)
    if (!errs(author)) EMIT(author, "v_mad_u32_u24 v%u, v2, 1, s3", reg);
  (in_lds ? emit_lds_access : emit_global_access)(author, stores,
                                                  author->is_tidy && !in_lds ? ONE_OF(author, 2, 4, 8, 16, 16) : bytes);
  if (!errs(author)) emit_waits(author);
  for (u32 reg = 4; !stores && reg < 8; reg++) EMIT(author, "v_mad_u32_u24 v%u, v%u, 3, v%u", reg, reg, reg + 4);
  if (is_guarded)
    EMIT(author, "2:\ns_or_b%u %s, %s, s[16:%u]", bits, bits == 64 ? "exec" : "exec_lo",
         bits == 64 ? "exec" : "exec_lo", 15 + bits / 32);
  bool synchronises = author->synchronises && !below(author, 3);
  if (synchronises) emit_synchronisation(author);
  if (synchronises && !author->is_tidy) return;
  if ((in_lds || below(author, 2)) && !errs(author)) emit_barrier(author);
}

void generate_tile_kernel(const struct target *target, u64 seed, FILE *assembly) {
  struct author *author = &(struct author){target, assembly, hash_mix(seed), seed % 3 > 0, seed % 4 == 0};
  EMIT(author, ".text\n.globl k%lu\n.p2align 8\n.type k%lu,@function\nk%lu:", seed, seed, seed);
  EMIT(author, "s_load_dwordx4 s[4:7], s[0:1], 0\ns_load_dwordx2 s[8:9], s[0:1], 16");
  if (target->abi.has_ids_in_ttmp) EMIT(author, "s_mov_b32 s2, ttmp9");
  for (u32 reg = 4; reg < 12; reg++) EMIT(author, "v_mad_u32_u24 v%u, v0, %u, s2", reg, reg);
  EMIT(author, "s_mov_b32 s3, %u\nv_lshlrev_b32 v2, 4, v0", 1 + below(author, 3));
  for (u32 at = 0; at < LDS_BYTES && !errs(author); at += GROUP_BYTES)
    EMIT(author, "ds_write_b128 v2, v[4:7] offset:%u", at);
  emit_waits(author);
  emit_barrier(author);
  EMIT(author, "1:");
  for (u32 steps = 2 + below(author, 8); steps; steps--) emit_step(author);
  EMIT(author, "s_sub_u32 s3, s3, 1\ns_cmp_lg_u32 s3, 0\ns_cbranch_scc1 1b");
  emit_waits(author);
  EMIT(author,
       "s_mul_i32 s10, s2, %u\nv_lshl_add_u32 v2, v0, 4, s10\nglobal_store_dwordx4 v2, v[4:7], s[8:9]\ns_endpgm",
       GROUP_BYTES);
  EMIT(author, ".size k%lu, .-k%lu\n.rodata\n.p2align 6\n.amdhsa_kernel k%lu", seed, seed, seed);
  EMIT(author, ".amdhsa_next_free_vgpr 16\n.amdhsa_next_free_sgpr 18\n.amdhsa_user_sgpr_kernarg_segment_ptr 1");
  EMIT(author, ".amdhsa_kernarg_size 24\n.amdhsa_group_segment_fixed_size %u", LDS_BYTES);
  if (is_wave64(author)) EMIT(author, ".amdhsa_accum_offset 16");
  else if (!target->has_clusters) EMIT(author, ".amdhsa_wavefront_size32 1");
  EMIT(author, ".end_amdhsa_kernel");
}
