// v1 is the lane's number, v2 an address, v3 an address in LDS, v[4:7] data and v[8:11] a result. s[4:5] is the buffer.
#include "tests/checkers/sync_assembly.h"

#include "tests/checkers/sync_program.h"

#define EMIT(code, format, ...) fprintf((code)->out, format "\n" __VA_OPT__(, ) __VA_ARGS__)

static bool is_cdna3(const struct sync_code *code) { return code->target->generation == GFX9; }

static const char *scope_bits(const struct sync_code *code, const struct sync_access *access) {
  static const char *const cdna3[] = {"", "sc0", "sc0", "sc1", "sc0 sc1"};
  static const char *const named[] = {"", "scope:SCOPE_SE", "scope:SCOPE_SE", "scope:SCOPE_DEV", "scope:SCOPE_SYS"};
  enum scope scope = access->is_volatile ? SCOPE_SYSTEM : access->scope;
  if (code->target->generation >= GFX12)
    return named[scope == SCOPE_GROUP && code->target->has_clusters ? SCOPE_WAVE : scope];
  if (access->kind == ACCESS_ATOMIC) return is_cdna3(code) && scope == SCOPE_SYSTEM ? "sc1" : "";
  if (is_cdna3(code)) return cdna3[scope];
  if (access->kind == ACCESS_STORE) return access->is_volatile ? "dlc" : "";
  return access->is_volatile ? "glc dlc" : scope ? "glc" : "";
}

static void emit_copy(const struct sync_code *code, const struct sync_access *access) {
  bool fills_lds = (access->space == SPACE_LDS) == (access->kind == ACCESS_STORE);
  // The side that the step is not about lies where nothing else of its kind does.
  u32 lds = access->space == SPACE_LDS ? access->address : MEMORY_BYTES + 64 * (access->value % 8);
  if (access->space == SPACE_LDS) EMIT(code, "v_mad_u32_u24 v2, v1, 4, s6");
  EMIT(code, "s_mov_b32 s7, %u", lds);
  if (is_cdna3(code)) EMIT(code, "s_mov_b32 m0, s7\nglobal_load_lds_dword v2, s[4:5]");
  else if (fills_lds) EMIT(code, "v_mad_u32_u24 v3, v1, 4, s7\nglobal_load_async_to_lds_b32 v3, v2, s[4:5]");
  else EMIT(code, "v_mad_u32_u24 v3, v1, 4, s7\nglobal_store_async_from_lds_b32 v2, v3, s[4:5]");
}

static void emit_atomic(const struct sync_code *code, const struct sync_access *access) {
  const char *result = access->returns ? "v8, " : "", *rtn = access->returns ? "_rtn" : "";
  if (access->space == SPACE_LDS) {
    if (access->is_swap)
      EMIT(code, "ds_%s%s_b32 %sv2, %s", is_cdna3(code) ? "cmpst" : "cmpstore", rtn, result,
           is_cdna3(code) ? "v5, v4" : "v4, v5");
    else EMIT(code, "ds_add%s_u32 %sv2, v4", rtn, result);
    return;
  }
  const char *returning = is_cdna3(code) ? "sc0" : code->target->generation == GFX11 ? "glc" : "th:TH_ATOMIC_RETURN";
  EMIT(code, "global_atomic_%s %sv2, %s, s[4:5] %s %s", access->is_swap ? "cmpswap" : "add", result,
       access->is_swap ? "v[4:5]" : "v4", access->returns ? returning : "", scope_bits(code, access));
}

static void emit_transfer(const struct sync_code *code, const struct sync_access *access) {
  static const char *const loads[] = {"ubyte", "ushort", "dword", "dwordx2", "dwordx4"};
  static const char *const stores[] = {"byte", "short", "dword", "dwordx2", "dwordx4"};
  u32 width = (u32)__builtin_ctz(access->bytes), last = (u32)divide_up(access->bytes, 4) - 1;
  if (access->space == SPACE_LDS && access->kind == ACCESS_LOAD)
    EMIT(code, "ds_read_%c%u v[8:%u], v2", width < 2 ? 'u' : 'b', 8 * access->bytes, 8 + last);
  else if (access->space == SPACE_LDS) EMIT(code, "ds_write_b%u v2, v[4:%u]", 8 * access->bytes, 4 + last);
  else if (access->kind == ACCESS_LOAD)
    EMIT(code, "global_load_%s v[8:%u], v2, s[4:5] %s", loads[width], 8 + last, scope_bits(code, access));
  else EMIT(code, "global_store_%s v2, v[4:%u], s[4:5] %s", stores[width], 4 + last, scope_bits(code, access));
}

enum queue emit_access(const struct sync_code *code, const struct sync_access *access) {
  if (access->is_scalar) {
    EMIT(code, "s_load_dword s12, s[4:5], %u", access->address & ~3U);
    return QUEUE_SCALAR;
  }
  EMIT(code, "s_mov_b32 exec_lo, %#x\ns_mov_b32 s6, %u", (u32)low_bits(access->lanes), access->address);
  EMIT(code, "v_mad_u32_u24 v2, v1, %u, s6", access->stride);
  if (access->is_copy) {
    if (access->space == SPACE_LDS) EMIT(code, "s_mov_b32 s6, %u", MEMORY_BYTES + 64 * (access->value % 8));
    emit_copy(code, access);
    return is_cdna3(code) ? QUEUE_LOAD : QUEUE_ASYNC;
  }
  for (u32 dword = 0; access->kind != ACCESS_LOAD && dword < divide_up(access->bytes, 4); dword++)
    EMIT(code, "v_mov_b32 v%u, %#x", 4 + dword, access->value * (access->kind == ACCESS_STORE ? 0x01010101 : 1));
  if (access->is_swap) EMIT(code, "v_mov_b32 v5, 0");
  if (access->stores_loaded) EMIT(code, "v_mad_u32_u24 v4, v8, 1, v4");
  (access->kind == ACCESS_ATOMIC ? emit_atomic : emit_transfer)(code, access);
  enum queue queue = access->space == SPACE_LDS                       ? QUEUE_LDS
                     : access->kind == ACCESS_LOAD || access->returns ? QUEUE_LOAD
                                                                      : code->target->waits->store_queue;
  if (access->is_volatile) emit_wait(code, queue, 0);
  return queue;
}

void emit_poll(const struct sync_code *code, const struct sync_access *read, u32 awaited) {
  EMIT(code, "1:");
  emit_wait(code, emit_access(code, read), 0);
  EMIT(code, "v_readfirstlane_b32 s8, v8\ns_cmp_lt_u32 s8, %u\ns_cbranch_scc1 1b", awaited);
}

void emit_test(const struct sync_code *code) {
  EMIT(code, "v_readfirstlane_b32 s8, v8\nv_mov_b32 v8, 0\ns_cmp_eq_u32 s8, 0\ns_cbranch_scc1 1f\ns_nop 0\n1:");
}

void emit_wait(const struct sync_code *code, enum queue queue, u32 outstanding) {
  const char *drain = code->target->waits->drain[queue], *count = strrchr(drain, '0');
  if (count && (queue != QUEUE_STORE || !is_cdna3(code)) && (queue < QUEUE_ASYNC || code->target->has_clusters))
    EMIT(code, "%.*s%u%s", (int)(count - drain), drain, outstanding, count + 1);
}

void emit_signal(const struct sync_code *code, bool whole_cluster) {
  if (code->target->generation >= GFX12) EMIT(code, "s_barrier_signal %d", whole_cluster ? -3 : -1);
}

void emit_pass(const struct sync_code *code, bool whole_cluster) {
  if (code->target->generation >= GFX12) EMIT(code, "s_barrier_wait %d", whole_cluster ? -3 : -1);
  else EMIT(code, "s_barrier");
}

void emit_kernel(FILE *out, const char *name, bool in_other_mode, const struct sync_code *roles, u32 groups, u32 waves,
                 u32 cluster_groups) {
  const struct target *target = roles->target;
  fprintf(out, ".text\n.globl %s\n.p2align 8\n.type %s,@function\n%s:\ns_load_dwordx2 s[4:5], s[0:1], 0\n%s\n", name,
          name, name, target->waits->drain[QUEUE_SCALAR]);
  if (target->abi.has_ids_in_ttmp)
    fprintf(out, "s_mul_i32 s2, ttmp9, %u\ns_and_b32 s3, ttmp6, 15\ns_add_u32 s2, s2, s3\n", cluster_groups);
  fprintf(out, "v_and_b32 v1, %u, v0\nv_readfirstlane_b32 s3, v0\ns_lshr_b32 s3, s3, %d\ns_mov_b32 exec_hi, 0\n",
          target->wave_size - 1, __builtin_ctz(target->wave_size));
  fprintf(out, "s_min_u32 s2, s2, %u\ns_mul_i32 s2, s2, %u\ns_add_u32 s2, s2, s3\n", groups - 1, waves);
  for (u32 role = 0; role < groups * waves; role++)
    if (roles[role].size)
      fprintf(out, "s_cmp_lg_u32 s2, %u\ns_cbranch_scc1 2f\n%ss_endpgm\n2:\n", role, roles[role].text);
  fprintf(out,
          "s_endpgm\n.size %s, .-%s\n.rodata\n.p2align 6\n.amdhsa_kernel %s\n.amdhsa_next_free_vgpr "
          "16\n.amdhsa_next_free_sgpr 16\n"
          ".amdhsa_user_sgpr_kernarg_segment_ptr 1\n.amdhsa_kernarg_size 8\n.amdhsa_group_segment_fixed_size 1024\n",
          name, name, name);
  if (is_cdna3(roles)) fprintf(out, ".amdhsa_accum_offset 16\n.amdhsa_tg_split %d\n", in_other_mode);
  else if (!target->has_clusters)
    fprintf(out, ".amdhsa_wavefront_size32 1\n.amdhsa_workgroup_processor_mode %d\n", !in_other_mode);
  fprintf(out, ".end_amdhsa_kernel\n");
}
