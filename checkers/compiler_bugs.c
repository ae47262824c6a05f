// Each bug is known by the file's producer and by the shape of the code. Inline assembly, or a source that lacks its
// fence, can have the same shape, so a text says on what condition it holds.
#include "checkers/compiler_bugs.h"

#include "isa/classes.h"

static const struct insn *insn_at(const struct kept_finding *kept, u32 site) { return kept->sites[site].site.insn; }

static bool has_cause(const struct kept_finding *kept, const char *cause) {
  return !strcmp(kept->finding.cause, cause);
}

// The barrier that an access was still in flight at, or NULL.
static const struct insn *overtaking_barrier(const struct kept_finding *kept) {
  const struct insn *left_at = kept->finding.chain_count ? kept->chain->site.insn : NULL;
  return has_cause(kept, "in-flight") && left_at && left_at->flags & INSN_BARRIER ? left_at : NULL;
}

static bool is_lds_at_barrier(const struct kept_finding *kept) {
  return overtaking_barrier(kept) && insn_at(kept, 0)->unit == UNIT_LDS;
}

static bool is_gpu_sync_threads(const struct kept_finding *kept) {
  const struct insn *barrier = overtaking_barrier(kept);
  struct source_frame frame;
  return barrier && code_object_locate(barrier->program->object, barrier->address, &frame, 1) &&
         !strcmp(frame.function, "__gpu_sync_threads");
}

// The barrier is the first thing that touches LDS in the head of a loop.
static bool is_at_top_of_loop(const struct kept_finding *kept) {
  if (!is_lds_at_barrier(kept)) return false;
  const struct insn *barrier = overtaking_barrier(kept);
  const struct block *head = barrier->block;
  for (const struct insn *insn = head->insns; insn < barrier; insn++)
    if (insn->unit == UNIT_LDS) return false;
  VEC_EACH (block, &barrier->program->blocks) {
    const struct block *to = (*block)->taken;
    if (!to || to->insns->address > (*block)->insns->address) continue;
    // A rotated loop enters its head from a latch that stands just before it.
    if (to == head || (to->next == head && to != insn_at(kept, 0)->block) || to->taken == head) return true;
  }
  return false;
}

static bool is_ping_pong(const struct kept_finding *kept) {
  return is_lds_at_barrier(kept) && insn_at(kept, 0)->program->sets_priority;
}

static bool staggers_waves(const struct kept_finding *kept) {
  return has_cause(kept, "divergent") && insn_at(kept, 0)->program->sets_priority;
}

static bool lacks_wait_after_write_back(const struct kept_finding *kept) {
  if (!kept->finding.chain_count || !(has_cause(kept, "not-written-back") || has_cause(kept, "in-flight")))
    return false;
  const struct insn *release = kept->chain->site.insn, *write_back = NULL;
  VEC_EACH (block, &release->program->blocks)
    for (const struct insn *insn = (*block)->insns; insn <= block_last(*block); insn++)
      if (insn->address < release->address && (insn->memory.writes_back || insn->wait[COUNTER_LOAD] == 0) &&
          (!write_back || insn->address > write_back->address))
        write_back = insn;
  return write_back && write_back->memory.writes_back;
}

static bool is_pair_after_transcendental(const struct kept_finding *kept) {
  return insn_at(kept, 0)->flags & INSN_TRANSCENDENTAL && insn_at(kept, 1)->second;
}

// Seen for a forwarded result, and for that of a transcendental instruction.
static bool is_result_across_call(const struct kept_finding *kept) {
  const struct code_object *object = insn_at(kept, 0)->program->object;
  return (insn_at(kept, 0)->flags & INSN_TRANSCENDENTAL || strstr(kept->finding.message, "after a change of EXEC")) &&
         code_object_symbol_at(object, insn_at(kept, 0)->address) !=
             code_object_symbol_at(object, insn_at(kept, 1)->address);
}

static bool follows_matrix(const struct kept_finding *kept) { return insn_at(kept, 0)->flags & INSN_MATRIX; }

static bool follows_matrix_across_blocks(const struct kept_finding *kept) {
  return follows_matrix(kept) &&
         (insn_at(kept, 0)->block != insn_at(kept, 1)->block || insn_at(kept, 1) < insn_at(kept, 0));
}

static bool stores_longest_matrix(const struct kept_finding *kept) {
  return follows_matrix(kept) && insn_at(kept, 0)->passes == 16 && insn_at(kept, 1)->unit != UNIT_VALU;
}

// rocPRIM 5.3, device_radix_sort.hpp, count_digits. Such a digit also decides whether its lane adds that 0, and the
// kernel that only counts then stores the sums.
static bool counts_digits_past_the_end(const struct kept_finding *kept) {
  const char *name = insn_at(kept, 0)->program->kernel->name;
  return !kept->finding.space && starts_with(name, "_ZN7rocprim") &&
         (strstr(name, "fill_digit_counts_kernel") ||
          (insn_at(kept, 1)->unit == UNIT_LDS && strstr(name, "segmented_sort_kernel")));
}

enum {
  ALL = 0xff,
  CDNA = 1 << PIPELINE_CDNA2 | 1 << PIPELINE_CDNA3 | 1 << PIPELINE_CDNA4,
  RDNA3 = 1 << PIPELINE_RDNA3 | 1 << PIPELINE_RDNA3_5,
  CDNA5 = 1 << PIPELINE_CDNA5
};

// clang-format off
static const struct compiler_bug bugs[] = {
  {LANGUAGE_C, 22, ALL, "race", is_gpu_sync_threads, .text =
   "This is a bug of clang's __gpu_sync_threads(), which fences only after its barrier. Put a release fence before it."},
  {LANGUAGE_C, 22, ALL, "race", is_at_top_of_loop, .text =
   "If the source has a fence there, as __syncthreads() does, this is a bug of clang up to 22, which leaves out the LDS "
   "wait before a barrier at the top of a loop. Move the barrier to the loop's end, or add the wait as inline assembly."},
  {LANGUAGE_C, 22, CDNA, "race", lacks_wait_after_write_back, .text =
   "This is a bug of clang up to 22, which can lose the wait after a release's buffer_wbl2 (llvm-project 178316). "
   "Follow a release fence with asm volatile(\"s_waitcnt vmcnt(0)\")."},
  {LANGUAGE_C, 22, CDNA5, "hazard", is_pair_after_transcendental, .text =
   "Unless it is inline assembly, this is a bug of clang 22, which does not pad a VOPD pair after a transcendental "
   "instruction. Use a later LLVM, or -mllvm -amdgpu-enable-vopd=0."},
  {LANGUAGE_C, 22, CDNA5, "hazard", follows_matrix_across_blocks, .text =
   "Unless it is inline assembly, this is a bug of clang 22, which can leave out v_nop on the shortest of several paths "
   "from a WMMA. Add them as inline assembly."},
  {LANGUAGE_C, 22, RDNA3, "hazard", is_result_across_call, .text =
   "Unless it is inline assembly, this is a bug of clang up to 22, which does not look for this hazard across a call. "
   "Inline the function."},
  {LANGUAGE_C, 0, ALL, "uninitialized", counts_digits_past_the_end, .is_on_purpose = true, .text =
   "rocPRIM's radix sort takes the digits of keys past the end too, and adds 0 to their counts."},
  {LANGUAGE_TRITON, 0, CDNA, "race", is_ping_pong, .is_on_purpose = true, .text =
   "Triton's ping-pong schedule leaves out this wait on purpose, and relies on timing. TRITON_HIP_USE_BLOCK_PINGPONG=0 "
   "turns that schedule off."},
  {LANGUAGE_TRITON, 0, CDNA, "barrier", staggers_waves, .is_on_purpose = true, .text =
   "Triton's ping-pong schedule keeps half of the waves one barrier behind, on purpose."},
  {LANGUAGE_TRITON, 0, ALL, "race", is_at_top_of_loop, .text =
   "This is a bug of the LLVM in Triton up to 3.6, which leaves out the LDS wait before a barrier at the top of a loop. "
   "num_stages=1 avoids that loop."},
  {LANGUAGE_TRITON, 0, CDNA, "race", lacks_wait_after_write_back, .text =
   "This is a bug of the LLVM in Triton up to 3.6, which can lose the wait after a release's buffer_wbl2 (llvm-project "
   "178316). Use a later Triton."},
  {LANGUAGE_TRITON, 0, CDNA, "hazard", follows_matrix_across_blocks, .text =
   "This is a bug of the LLVM in Triton up to 3.6, which can count too few wait states after an MFMA across a branch. "
   "Another block size or num_warps gives other code."},
  {LANGUAGE_TRITON, 0, 1 << PIPELINE_CDNA4, "hazard", stores_longest_matrix, .text =
   "This is a bug of the LLVM in Triton up to 3.6, whose search for a 16-pass MFMA stops one wait state short. "
   "matrix_instr_nonkdim=16 gives a shorter MFMA."},
};
// clang-format on

const struct compiler_bug *compiler_bug_behind(const struct kept_finding *kept) {
  if (kept->finding.site_count != 2 || !insn_at(kept, 0) || !insn_at(kept, 1)) return NULL;
  const struct program *program = insn_at(kept, 0)->program;
  for (const struct compiler_bug *bug = bugs; bug < bugs + COUNT_OF(bugs); bug++)
    if (bug->language == program->object->language &&
        (!bug->last_clang || program->object->clang_version <= bug->last_clang) &&
        bug->pipelines >> program->config.target->pipeline & 1 && !strcmp(bug->kind, kept->finding.kind) &&
        bug->matches(kept))
      return bug;
  return NULL;
}
