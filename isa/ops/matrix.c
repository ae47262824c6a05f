// MFMA, SMFMAC, WMMA and SWMMAC. A mnemonic spells its own shape and types, and its row names the family whose
// register layout it has; from those and the modifiers comes a plan (matrix.h).
//
// Layouts follow "General input and output layout" and "Sparse Matrices" in the CDNA3 and CDNA4 manuals, and "Matrix
// Element Storage in VGPRs" in the others. docs/matrix.md lists the places where those are silent or disagree.
#include "isa/ops/matrix.h"

#include "isa/constant.h"
#include "isa/op.h"

#include <stdlib.h>

struct matrix_shape {
  u32 m, n, k, blocks, lanes;
  u32 scale_depth;   // the values along k that share a scale, or 0
  bool any_format;   // f8f6f4: modifiers give the types
  bool signs_chosen; // iu8, iu4: modifiers give the signs
};

// Along k, `run` values lie in one lane, then as many in the next group of lanes, and so round the groups.
struct matrix_layout {
  u32 run, groups, group_lanes;
  bool crossed; // the four groups are taken in the order 0, 2, 1, 3
};

struct spot {
  u32 item, lane;
};

// The modifiers that move elements.
struct choices {
  u32 broadcast_size, broadcast_block; // cbsz and abid
  u32 index_set;
};

struct family {
  // `depth` counts the values that are stored; `faces_sparse` is for the B of a sparse A.
  struct matrix_layout (*input)(const struct matrix_shape *shape, u32 depth, u32 bits, bool faces_sparse);
  struct spot (*result)(const struct matrix_shape *shape, u32 block, u32 row, u32 bits);
  // Sets the types and signs in the plan, and the rest in `choices`. False for a form that we lack.
  bool (*take_modifiers)(struct syntax *syntax, const struct matrix_shape *shape, struct matrix_plan *plan,
                         struct choices *choices);
  bool is_replicated; // each group of 16 lanes has all of A and B, and computes its own rows of D from them
  bool packs_indices; // a lane's sparse indices are for consecutive k, wherever those elements lie
  bool obeys_overflow_mode;
};

// Layouts

// An operand of eight registers is laid out as two of four.
static struct matrix_layout mfma_input(const struct matrix_shape *shape, u32 depth, u32 bits,
                                       bool faces_sparse UNUSED) {
  u32 groups = shape->lanes / (shape->m * shape->blocks), run = depth / groups;
  return (struct matrix_layout){run * bits == 256 ? run / 2 : run, groups, shape->lanes / groups, false};
}

static struct spot mfma_result(const struct matrix_shape *shape, u32 block, u32 row, u32 bits) {
  u32 height = bits == 64 ? 1 : 4, groups = shape->lanes / shape->n;
  if (shape->m == 4) return (struct spot){row % height, (row / height * shape->blocks + block) * shape->n};
  u32 stacked = (block * shape->m + row) / height;
  return (struct spot){stacked / groups * height + row % height, stacked % groups * shape->n};
}

static struct matrix_layout gfx11_input(const struct matrix_shape *shape UNUSED, u32 depth, u32 bits UNUSED,
                                        bool sparse UNUSED) {
  return (struct matrix_layout){depth, 1, 16, false};
}

static struct spot gfx11_result(const struct matrix_shape *shape, u32 block UNUSED, u32 row, u32 bits UNUSED) {
  return (struct spot){row * 16 / shape->lanes, row * 16 % shape->lanes};
}

static struct matrix_layout gfx12_input(const struct matrix_shape *shape, u32 depth, u32 bits, bool faces_sparse) {
  u32 groups = MIN(shape->lanes / 16, depth * bits / 32);
  if (bits == 16) return (struct matrix_layout){faces_sparse ? 8 : 4, groups, 16, false};
  return (struct matrix_layout){depth / groups, groups, 16, groups == 4};
}

static struct spot gfx12_result(const struct matrix_shape *shape, u32 block UNUSED, u32 row, u32 bits UNUSED) {
  if (shape->lanes == 64) return (struct spot){row % 4, row / 8 * 16 + row / 4 % 2 * 32};
  return (struct spot){row % 8 + row / 16 * 8, row / 8 % 2 * 16};
}

static struct matrix_layout gfx1250_input(const struct matrix_shape *shape UNUSED, u32 depth, u32 bits,
                                          bool faces_sparse) {
  u32 run = bits < 8 ? 32 : MIN(depth / 2, 128 / bits);
  return (struct matrix_layout){faces_sparse ? 2 * run : run, 2, 16, false};
}

static struct place place_in(struct matrix_layout layout, u32 k, u32 bits, u32 lanes) {
  u32 group = k / layout.run % layout.groups, item = k / (layout.run * layout.groups) * layout.run + k % layout.run;
  if (layout.crossed) group = group >> 1 | (group & 1) << 1;
  return (struct place){item * bits / 32 * lanes + group * layout.group_lanes, item * bits % 32};
}

// Modifiers

static const struct item_type *type_named(const struct syntax *syntax, const char *name) {
  return item_type_named(name, syntax->config->target);
}

static const struct item_type *numbered_format(const struct syntax *syntax, u64 number) {
  static const char *const names[] = {"fp8", "bf8", "fp6", "bf6", "fp4"};
  return number < COUNT_OF(names) ? type_named(syntax, names[number]) : NULL;
}

// Which of the words a modifier such as matrix_a_fmt:MATRIX_FMT_FP4 ends in: 0 if it is absent, past them if none.
static u32 take_choice(struct syntax *syntax, const char *name, const char *const *words) {
  const struct modifier *modifier = take_modifier(syntax, name);
  if (!modifier) return 0;
  const char *last = strrchr(modifier->text, '_');
  u32 choice = 0;
  while (words[choice] && !(last && !strcmp(last + 1, words[choice]))) choice++;
  return choice;
}

static bool take_mfma_modifiers(struct syntax *syntax, const struct matrix_shape *shape, struct matrix_plan *plan,
                                struct choices *choices) {
  u32 cbsz = (u32)take_number(syntax, "cbsz", 0), abid = (u32)take_number(syntax, "abid", 0);
  u32 blgp = (u32)take_number(syntax, "blgp", 0);
  if (shape->scale_depth) {
    u32 low = take_bits(syntax, "op_sel", 0), high = take_bits(syntax, "op_sel_hi", 3);
    struct matrix_scale *scales[] = {&plan->scale_a, &plan->scale_b};
    for (u32 side = 0; side < 2; side++) {
      scales[side]->type = type_named(syntax, "e8m0");
      for (u32 block = 0; block < plan->scale_blocks; block++)
        scales[side]->block[block] = (struct place){block * shape->m, (low >> side & 1) * 8 + (high >> side & 1) * 16};
    }
  }
  if (shape->any_format) {
    plan->a.type = numbered_format(syntax, cbsz);
    plan->b.type = numbered_format(syntax, blgp);
  } else if (plan->is_sparse) {
    u32 sets = 32 / (shape->k * shape->m / shape->lanes);
    choices->index_set = cbsz & 3 ? 0 : abid % sets;
  } else if (plan->d_type->bits == 64) {
    u32 negated = take_bits(syntax, "neg", 0);
    plan->a.negation = negated << 31;
    plan->b.negation = negated >> 1 << 31;
    plan->c_flipped = negated >> 2 << 31;
  } else {
    *choices = (struct choices){.broadcast_size = cbsz, .broadcast_block = cbsz ? abid : 0};
    plan->b_permutation = blgp;
    plan->flushes = syntax->config->target->flushes_sums && plan->a.type->bits == 16;
    plan->obeys_denormal_mode = plan->a.type->fraction_bits == 23;
    return 1U << cbsz <= shape->blocks && choices->broadcast_block < 1U << cbsz;
  }
  return true;
}

static bool take_wmma_scale(struct syntax *syntax, const char *row_name, const char *format_name, u32 rows, u32 blocks,
                            struct matrix_scale *scale) {
  static const char *const types[] = {"e8m0", "e5m3", "fp8"};
  u32 format = take_choice(syntax, format_name, (const char *const[]){"E8", "E5M3", "E4M3", NULL});
  u32 half = take_choice(syntax, row_name, (const char *const[]){"ROW0", "ROW1", NULL});
  if (format >= COUNT_OF(types) || half > 1) return false;
  scale->type = type_named(syntax, types[format]);
  for (u32 block = 0; block < blocks; block++)
    scale->block[block] = (struct place){block / 4 * 32 + (rows == 16 ? half * 16 : 0), block % 4 * 8};
  return true;
}

static bool take_wmma_modifiers(struct syntax *syntax, const struct matrix_shape *shape, struct matrix_plan *plan,
                                struct choices *choices) {
  take_flag(syntax, "matrix_a_reuse"); // hints for a cache
  take_flag(syntax, "matrix_b_reuse");
  choices->index_set = (u32)take_number(syntax, "index_key", 0);
  if (plan->is_unpacked) plan->half_shift = take_bits(syntax, "op_sel", 0) & 4 ? 16 : 0;
  if (shape->any_format) {
    static const char *const formats[] = {"FP8", "BF8", "FP6", "BF6", "FP4", NULL};
    plan->a.type = numbered_format(syntax, take_choice(syntax, "matrix_a_fmt", formats));
    plan->b.type = numbered_format(syntax, take_choice(syntax, "matrix_b_fmt", formats));
    if (!plan->a.type || !plan->b.type) return false;
  }

  u32 low = take_bits(syntax, "neg_lo", 0), high = take_bits(syntax, "neg_hi", 0);
  struct matrix_input *inputs[] = {&plan->a, &plan->b};
  for (u32 side = 0; side < 2; side++) {
    u32 bits = inputs[side]->type->bits, low_set = low >> side & 1, high_set = high >> side & 1;
    if (shape->signs_chosen && low_set) inputs[side]->type = type_named(syntax, bits == 8 ? "i8" : "i4");
    else if (bits == 16) inputs[side]->negation = low_set << 15 | high_set << 31;
    else if (low_set || (high_set && !shape->signs_chosen)) return false;
  }
  if (shape->signs_chosen) {
    plan->clamps = take_flag(syntax, "clamp");
    return !((low | high) & 4);
  }
  plan->c_flipped = low >> 2 << 31;
  plan->c_kept = ~(high >> 2 << 31);
  return !shape->scale_depth || (take_wmma_scale(syntax, "matrix_a_scale", "matrix_a_scale_fmt", shape->m,
                                                 plan->scale_blocks, &plan->scale_a) &&
                                 take_wmma_scale(syntax, "matrix_b_scale", "matrix_b_scale_fmt", shape->n,
                                                 plan->scale_blocks, &plan->scale_b));
}

// The plan

// v_KIND[_scale[16]]_RESULT_MxNxK[_BLOCKSb]_A[_B], or on gfx90a v_mfma_RESULT_MxNxKA[_1k]
static struct matrix_shape read_mnemonic(const struct insn *insn, const struct syntax *syntax,
                                         struct matrix_plan *plan) {
  struct mnemonic_words words = split_mnemonic(insn->mnemonic);
  struct matrix_shape shape = {.blocks = 1, .lanes = syntax->config->lanes};
  plan->is_sparse = words.word[1][0] == 's';
  u32 at = 2;
  if (!strncmp(words.word[at], "scale", 5)) shape.scale_depth = words.word[at++][5] ? 16 : 32;
  bool is_mixed = !strcmp(words.word[at], "bf16f32");
  plan->c_type = type_named(syntax, is_mixed ? "f32" : words.word[at]);
  plan->d_type = type_named(syntax, is_mixed ? "bf16" : words.word[at]);
  char *rest = NULL;
  shape.m = (u32)strtoul(words.word[++at], &rest, 10);
  shape.n = (u32)strtoul(rest + 1, &rest, 10);
  shape.k = (u32)strtoul(rest + 1, &rest, 10);
  if (*rest) {
    shape.blocks = MAX(insn->operand[MATRIX_D].count * shape.lanes * 32 / (plan->d_type->bits * shape.m * shape.n), 1);
    plan->a.type = plan->b.type = type_named(syntax, rest);
    return shape;
  }
  u32 blocks = (u32)strtoul(words.word[++at], NULL, 10);
  if (blocks) shape.blocks = blocks, at++;
  plan->a.type = type_named(syntax, words.word[at]);
  plan->b.type = type_named(syntax, words.word[words.count - 1]);
  shape.any_format = !strcmp(words.word[at], "f8f6f4");
  shape.signs_chosen = !strncmp(words.word[at], "iu", 2);
  plan->scale_blocks = shape.scale_depth ? shape.k / shape.scale_depth : 0;
  return shape;
}

// Returns how many registers it takes.
static u32 plan_input(struct matrix_input *input, struct matrix_layout layout, u32 width, u32 depth, u32 lanes) {
  input->depth = depth;
  input->width = width;
  for (u32 k = 0; k < depth; k++) input->line[k] = place_in(layout, k, input->type->bits, lanes);
  // Rows for which a round of the groups has no lanes follow as a second matrix, in the next registers.
  u32 registers = depth / layout.groups * input->type->bits / 32;
  u32 side_by_side = layout.groups == 1 ? lanes : layout.group_lanes;
  for (u32 x = 0; x < width; x += WIDE_TILE)
    input->columns_at[x / WIDE_TILE] = x / side_by_side * registers * lanes + x % side_by_side;
  return registers * (u32)divide_up(width, side_by_side);
}

static void plan_tiles(const struct family *family, const struct matrix_shape *shape, const struct choices *choices,
                       struct matrix_plan *plan) {
  u32 copies = family->is_replicated ? shape->lanes / 16 : 1;
  plan->tile_columns = MIN(shape->n, 16);
  plan->has_tall_tiles = copies == 1 && shape->m >= 4 * TILE_ROWS;
  plan->items = shape->blocks * shape->m * shape->n / shape->lanes;
  for (u32 block = 0; block < shape->blocks; block++) {
    u32 a_block = block >> choices->broadcast_size << choices->broadcast_size | choices->broadcast_block;
    for (u32 column = 0; column < shape->n; column += plan->tile_columns)
      for (u32 first = 0; first < shape->m; first += TILE_ROWS) {
        struct matrix_tile *tile = &plan->tiles[plan->tile_count++];
        u32 copy = first * copies / shape->m;
        tile->b = (block + copy) * shape->n + column;
        for (u32 i = 0; i < TILE_ROWS; i++) {
          u32 row = (first + i) * copies % shape->m + copy;
          struct spot spot = family->result(shape, block, row, plan->d_type->bits);
          tile->a[i] = (a_block + copy) * shape->m + row;
          tile->d[i] = spot.item * shape->lanes + spot.lane + column;
        }
      }
  }
}

// False if the set lies past the operand.
static bool plan_indices(const struct family *family, struct matrix_layout layout, u32 set, u32 registers, u32 lanes,
                         struct matrix_plan *plan) {
  u32 per_lane = plan->a.depth / layout.groups;
  if (family->packs_indices) layout.run = per_lane;
  for (u32 k = 0; k < plan->a.depth; k++) {
    plan->index[k] = place_in(layout, k, 2, lanes);
    plan->index[k].bit += set * per_lane * 2;
  }
  return (set + 1) * per_lane * 2 <= registers * 32;
}

static bool holds(const struct operand *operand, u32 registers) {
  return operand->kind == OPERAND_VECTOR && operand->count >= registers;
}

static u32 result_registers(const struct matrix_plan *plan, const struct item_type *type) {
  return plan->is_unpacked ? plan->items : plan->items * type->bits / 32;
}

// False if an operand is no register where it must be one, or is too short.
static bool prepare_operands(struct insn *insn, const struct matrix_plan *plan) {
  struct operand *d = &insn->operand[MATRIX_D], *c = &insn->operand[MATRIX_C];
  mark_operands(insn, 1);
  d->read = plan->is_sparse;
  if (plan->is_unpacked) {
    d->high_half = c->high_half = plan->half_shift != 0;
    d->low_half = c->low_half = plan->half_shift == 0;
  }
  if (plan->c_type->bits == 64) constant_as(c, CONSTANT_F64);
  else if (plan->c_type->bits == 16) constant_as(c, plan->c_type->exponent_bits == 8 ? CONSTANT_BF16 : CONSTANT_B16);

  for (u32 at = MATRIX_SCALE_A; plan->scale_blocks && at <= MATRIX_SCALE_B; at++) {
    struct operand *scale = &insn->operand[at];
    const struct item_type *type = (at == MATRIX_SCALE_A ? &plan->scale_a : &plan->scale_b)->type;
    scale->field = FIELD_NONE;
    if (scale->kind == OPERAND_VECTOR && !holds(scale, (u32)divide_up(plan->scale_blocks, 4))) return false;
    if (scale->kind != OPERAND_CONSTANT) continue;
    // A constant 0 means no scaling, and a float gives its exponent.
    if (!scale->value) scale->value = (u64)type->bias << type->fraction_bits;
    else if (scale->is_float) scale->value = bit_field(scale->value, 52, 11) - 1023 + 127;
    scale->is_float = false;
  }
  u32 c_registers = result_registers(plan, plan->c_type);
  if (plan->is_sparse) return holds(d, c_registers) && holds(c, 1);
  return holds(d, result_registers(plan, plan->d_type)) && (c->kind != OPERAND_VECTOR || holds(c, c_registers));
}

static bool prepare_matrix(struct insn *insn, struct syntax *syntax) {
  const struct family *family = insn->op->data;
  struct matrix_plan *plan = ARENA_NEW(syntax->arena, struct matrix_plan);
  struct matrix_shape shape = read_mnemonic(insn, syntax, plan);
  plan->c_kept = ~0U;
  plan->is_unpacked = family->is_replicated && plan->d_type->bits == 16;
  plan->obeys_overflow_mode = family->obeys_overflow_mode;
  struct choices choices = {0};
  if (!family->take_modifiers(syntax, &shape, plan, &choices) || !plan->a.type || !plan->b.type)
    return unsupported(insn, "the manual does not define these modifiers");

  u32 a_depth = plan->is_sparse ? shape.k / 2 : shape.k;
  u32 copies = family->is_replicated ? shape.lanes / 16 : shape.blocks;
  struct matrix_layout a = family->input(&shape, a_depth, plan->a.type->bits, false);
  struct matrix_layout b = family->input(&shape, shape.k, plan->b.type->bits, plan->is_sparse);
  u32 a_registers = plan_input(&plan->a, a, shape.m * copies, a_depth, shape.lanes);
  u32 b_registers = plan_input(&plan->b, b, shape.n * copies, shape.k, shape.lanes);
  plan_tiles(family, &shape, &choices, plan);
  if (plan->is_sparse && !plan_indices(family, a, choices.index_set, insn->operand[MATRIX_C].count, shape.lanes, plan))
    return unsupported(insn, "the manual does not define this set of indices");
  if (!prepare_operands(insn, plan) || !holds(&insn->operand[MATRIX_A], a_registers) ||
      !holds(&insn->operand[MATRIX_B], b_registers))
    return unsupported(insn, "an operand does not hold its matrix");
  enum chip_sums sums = item_is_integer(plan->d_type) ? SUMS_UNMEASURED : syntax->config->sums;
  bool is_chain = plan->a.type->bits == 64 || plan->a.type->fraction_bits == 23;
  plan->sums = is_chain ? SUMS_UNMEASURED : sums;
  plan->negates_nans = is_chain && sums;
  insn->detail = plan;
  insn->run = plan->d_type->bits == 64 ? matrix_run_f64 : matrix_run;
  return true;
}

static const struct family mfma = {
    .input = mfma_input, .result = mfma_result, .take_modifiers = take_mfma_modifiers, .obeys_overflow_mode = true};
static const struct family gfx11 = {
    .input = gfx11_input, .result = gfx11_result, .take_modifiers = take_wmma_modifiers, .is_replicated = true};
static const struct family gfx12 = {
    .input = gfx12_input, .result = gfx12_result, .take_modifiers = take_wmma_modifiers};
static const struct family gfx1250 = {.input = gfx1250_input,
                                      .result = gfx12_result,
                                      .take_modifiers = take_wmma_modifiers,
                                      .packs_indices = true,
                                      .obeys_overflow_mode = true};

#define MATRIX(family, first, last, more_flags, spellings)                                                             \
  OP(.names = (spellings), .run = matrix_run, .prepare = prepare_matrix, .data = &(family), .since = (first),          \
     .until = (last), .flags = INSN_MATRIX | INSN_ALL_LANES | (more_flags))
#define EXACT 0
#define ROUNDED INSN_APPROXIMATE
#define MEASURED INSN_CHIP_SUM
#define F8 "{fp8,bf8}_{fp8,bf8}"

// clang-format off
MATRIX(mfma, GFX9, GFX9, MEASURED, "v_mfma_f32_{32x32x1_2b,16x16x1_4b,4x4x1_16b,32x32x2,16x16x4}_f32");
MATRIX(mfma, GFX9, GFX9, MEASURED, "v_mfma_f32_{32x32x4,16x16x8}_xf32");
MATRIX(mfma, GFX9, GFX9, MEASURED, "v_mfma_f32_{32x32x4_2b,16x16x4_4b,4x4x4_16b}_{f16,bf16}");
MATRIX(mfma, GFX9, GFX9, MEASURED, "v_mfma_f32_{32x32x8,16x16x16,32x32x16,16x16x32}_{f16,bf16}");
MATRIX(mfma, GFX9, GFX9, MEASURED, "v_mfma_f32_{32x32x16,16x16x32}_" F8);
MATRIX(mfma, GFX9, GFX9, ROUNDED, "v_mfma{,_scale}_f32_{32x32x64,16x16x128}_f8f6f4");
MATRIX(mfma, GFX9, GFX9, MEASURED, "v_mfma_f64_{16x16x4,4x4x4_4b}_f64");
MATRIX(mfma, GFX9, GFX9, EXACT,   "v_mfma_i32_{32x32x4_2b,16x16x4_4b,4x4x4_16b,32x32x16,16x16x32,32x32x32,16x16x64}_i8");
MATRIX(mfma, GFX9, GFX9, ROUNDED, "v_mfma_f32_{32x32x1,16x16x1,4x4x1,32x32x2,16x16x4}f32 v_mfma_f64_{16x16x4,4x4x4}f64");
MATRIX(mfma, GFX9, GFX9, ROUNDED, "v_mfma_f32_{32x32x4,16x16x4,4x4x4,32x32x8,16x16x16}{f16,bf16_1k}");
MATRIX(mfma, GFX9, GFX9, ROUNDED, "v_mfma_f32_{32x32x2,16x16x2,4x4x2,32x32x4,16x16x8}bf16");
MATRIX(mfma, GFX9, GFX9, EXACT,   "v_mfma_i32_{32x32x4,16x16x4,4x4x4,32x32x8,16x16x16}i8");
MATRIX(mfma, GFX9, GFX9, ROUNDED, "v_smfmac_f32_{32x32x16,16x16x32,32x32x32,16x16x64}_{f16,bf16}");
MATRIX(mfma, GFX9, GFX9, ROUNDED, "v_smfmac_f32_{32x32x32,16x16x64,32x32x64,16x16x128}_" F8);
MATRIX(mfma, GFX9, GFX9, EXACT,   "v_smfmac_i32_{32x32x32,16x16x64,32x32x64,16x16x128}_i8");

#define WMMA_16_BIT "v_wmma_f16_16x16x16_f16 v_wmma_bf16_16x16x16_bf16"
MATRIX(gfx11, GFX11, GFX11, MEASURED, "v_wmma_f32_16x16x16_{f16,bf16}");
MATRIX(gfx11, GFX11, GFX11, ROUNDED, WMMA_16_BIT);
MATRIX(gfx11, GFX11, GFX11, EXACT,   "v_wmma_i32_16x16x16_iu{8,4}");

MATRIX(gfx12, GFX12, 0, MEASURED, "v_wmma_f32_16x16x16_{f16,bf16}");
MATRIX(gfx12, GFX12, 0, ROUNDED, WMMA_16_BIT " v_wmma_f32_16x16x16_" F8);
MATRIX(gfx12, GFX12, 0, EXACT,   "v_wmma_i32_16x16x{16_iu8,16_iu4,32_iu4} v_swmmac_i32_16x16x{32_iu8,32_iu4,64_iu4}");
MATRIX(gfx12, GFX12, 0, ROUNDED, "v_swmmac_{f32,f16}_16x16x32_f16 v_swmmac_{f32,bf16}_16x16x32_bf16");
MATRIX(gfx12, GFX12, 0, ROUNDED, "v_swmmac_f32_16x16x32_" F8);

MATRIX(gfx1250, GFX12_5, 0, ROUNDED, "v_wmma_f32_16x16x4_f32");
MATRIX(gfx1250, GFX12_5, 0, ROUNDED, "v_wmma_{f32,f16}_16x16x32_f16 v_wmma_{f32,bf16,bf16f32}_16x16x32_bf16");
MATRIX(gfx1250, GFX12_5, 0, ROUNDED, "v_wmma_{f32,f16}_16x16x{64,128}_" F8);
MATRIX(gfx1250, GFX12_5, 0, ROUNDED, "v_wmma{,_scale,_scale16}_f32_{16x16x128_f8f6f4,32x16x128_f4}");
MATRIX(gfx1250, GFX12_5, 0, EXACT,   "v_wmma_i32_16x16x64_iu8 v_swmmac_i32_16x16x128_iu8");
MATRIX(gfx1250, GFX12_5, 0, ROUNDED, "v_swmmac_{f32,f16}_16x16x64_f16 v_swmmac_{f32,bf16,bf16f32}_16x16x64_bf16");
MATRIX(gfx1250, GFX12_5, 0, ROUNDED, "v_swmmac_{f32,f16}_16x16x128_" F8);
// clang-format on
