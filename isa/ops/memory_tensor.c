// GFX12.5's tensor data mover: one instruction copies a tile of up to five dimensions between global memory and LDS
// (CDNA5 manual, "Tensor Data Mover Instructions"). The tile goes as ordinary accesses, a wave's width at a time.
#include "isa/ops/memory.h"

enum { DIMENSIONS = 5, LARGEST_TILE = 1 << 20, WIDEST_PIECE = 16 };

struct tensor_copy {
  u64 global;
  u32 lds, element;                         // bytes
  u32 size[DIMENSIONS], tile[DIMENSIONS];   // in elements, like the next two lines
  u64 stride[DIMENSIONS], global_increment; // an increment is from one iteration to the next
  u32 lds_increment, iterations;
  u32 pad_interval, pad; // bytes
  u32 row_index_bits;    // not 0 where the rows are listed, in `row_indices`
  u32 row_indices[8];
  bool arrives; // at the LDS barrier at `barrier`, when it is done
  u32 barrier;
};

static u64 field(const u32 *words, u32 first, u32 count) {
  u64 value = words[first / 32] >> first % 32;
  if (first % 32 + count > 32) value |= (u64)words[first / 32 + 1] << (32 - first % 32);
  return value & low_bits(count);
}

static struct tensor_copy read_descriptor(const struct wave *wave, const struct insn *insn, bool loads) {
  const u32 *a = &wave->sgpr[insn->operand[0].reg], *b = &wave->sgpr[insn->operand[1].reg];
  const u32 *c = &wave->sgpr[insn->operand[2].reg], *d = &wave->sgpr[insn->operand[3].reg];
  struct tensor_copy copy = {
      .global = field(a, 64, 57),
      .lds = a[1],
      .element = 1U << field(b, 16, 2),
      .size = {(u32)field(b, 48, 32), (u32)field(b, 80, 32), c[0], c[1], (u32)field(d, 48, 32)},
      .tile = {b[3] >> 16, (u16)b[4], b[4] >> 16, c[3] >> 16, d[2] >> 16},
      .stride = {1, field(b, 160, 48), field(b, 208, 48), field(c, 64, 48), field(d, 0, 48)},
      .iterations = 1,
      .pad_interval = 8U << field(b, 22, 3),
      .pad = loads && field(b, 20, 1) ? 4 * ((b[0] >> 25) + 1) : 0,
      .arrives = field(b, 18, 1),
      .barrier = (u32)(u16)b[1] << 3,
  };
  u32 rank = DIMENSIONS;
  if (field(a, 31, 1)) {
    rank = 2;
    copy.row_index_bits = field(a, 30, 1) ? 32 : 16;
    copy.tile[1] = MIN(copy.tile[1], 256 / copy.row_index_bits);
    memcpy(copy.row_indices, c, 4 * sizeof(u32));
    memcpy(copy.row_indices + 4, d, 4 * sizeof(u32));
  } else if (field(b, 19, 1)) { // the fourth dimension's fields describe the iteration
    rank = 3;
    copy.iterations = copy.tile[3] + 1;
    copy.lds_increment = copy.size[3];
    copy.global_increment = copy.stride[3];
  }
  while (rank > (copy.row_index_bits ? 2 : 1) && !copy.tile[rank - 1]) rank--;
  for (u32 unused = rank; unused < DIMENSIONS; unused++) {
    copy.tile[unused] = copy.size[unused] = 1;
    copy.stride[unused] = 0;
  }
  return copy;
}

// Pieces that wait to be moved together, one to a lane.
struct batch {
  struct access global;
  _Alignas(32) u32 high[MAX_LANES];
  u32 lds[MAX_LANES];
  struct wave *wave;
  u32 count;
  u64 inside; // the tensor; the others load as zeros, and are not stored
  enum step step;
};

static void move_batch(struct batch *batch) {
  struct access *global = &batch->global, lds = *global;
  struct staging values = {0};
  bool loads = global->kind == ACCESS_LOAD;
  memcpy(lds.offset, batch->lds, sizeof lds.offset);
  lds.space = SPACE_LDS;
  lds.base = 0;
  lds.kind = loads ? ACCESS_STORE : ACCESS_LOAD;
  lds.lanes = loads ? low_bits(batch->count) : batch->inside;
  global->lanes = batch->inside;
  (loads ? global : &lds)->result = values.words;
  (loads ? &lds : global)->data = values.words;
  if (batch->step == STEP_NEXT && !loads) batch->step = access_submit(batch->wave, &lds);
  if (batch->step == STEP_NEXT) batch->step = submit_global(batch->wave, global, batch->high);
  if (batch->step == STEP_NEXT && loads) batch->step = access_submit(batch->wave, &lds);
  global->result = NULL;
  global->data = NULL;
  batch->count = 0;
  batch->inside = 0;
}

static void add_piece(struct batch *batch, u32 bytes, u64 global, u32 lds, bool inside) {
  if (batch->count == batch->wave->lanes || (batch->count && bytes != batch->global.bytes)) move_batch(batch);
  batch->global.bytes = (u8)bytes;
  place_lane(&batch->global, batch->high, batch->count, global);
  batch->lds[batch->count] = lds;
  batch->inside |= (u64)inside << batch->count++;
}

static void move_tile(struct batch *batch, const struct tensor_copy *copy, u32 iteration, u32 rows) {
  u64 start = iteration * copy->global_increment, origin[DIMENSIONS] = {start};
  for (u32 i = DIMENSIONS; --i;) {
    if (!copy->stride[i]) continue;
    origin[i] = origin[0] / copy->stride[i];
    origin[0] %= copy->stride[i];
  }
  u32 row_bytes = copy->tile[0] * copy->element, lds = copy->lds + iteration * copy->lds_increment * copy->element;
  u32 filled = (u32)MIN(copy->size[0] - MIN(origin[0], copy->size[0]), copy->tile[0]) * copy->element;
  u32 piece = 1U << __builtin_ctz(row_bytes | filled | WIDEST_PIECE | (copy->pad ? copy->pad_interval : 0));
  for (u32 row = 0, position = 0; row < rows; row++) {
    u64 first = start;
    bool inside = true;
    for (u32 i = 1, left = row; i < DIMENSIONS; left /= copy->tile[i++]) {
      u64 at = left % copy->tile[i];
      if (i == 1 && copy->row_index_bits)
        at = field(copy->row_indices, (u32)at * copy->row_index_bits, copy->row_index_bits);
      inside &= origin[i] + at < copy->size[i];
      first += at * copy->stride[i];
    }
    for (u32 at = 0; at < row_bytes; at += piece, position += piece)
      add_piece(batch, piece, copy->global + first * copy->element + at,
                lds + position + position / copy->pad_interval * copy->pad, inside && at < filled);
  }
}

static enum step arrive(struct wave *wave, const struct insn *insn, u32 barrier) {
  static const u32 one[2] = {1};
  struct access access = {.offset = {barrier}, .insn = insn, .lanes = 1, .space = SPACE_LDS, .kind = ACCESS_ATOMIC};
  access.queue = QUEUE_TENSOR;
  access.bytes = 8;
  access.stride = 1;
  access.data = one;
  return access_submit(wave, &access);
}

static enum step run_tensor_copy(struct wave *wave, const struct insn *insn) {
  bool loads = transfer_of(insn)->payload.kind == ACCESS_LOAD, is_null = !(wave->sgpr[insn->operand[0].reg] & 3);
  if (is_null) return issued_if_done(wave, insn, STEP_NEXT);
  struct tensor_copy copy = read_descriptor(wave, insn, loads);
  u64 rows = (u64)copy.tile[1] * copy.tile[2] * copy.tile[3] * copy.tile[4],
      row_bytes = (u64)copy.tile[0] * copy.element;
  if (MIN(rows, LARGEST_TILE + 1) * row_bytes * copy.iterations > LARGEST_TILE) {
    wave->problem = "its tile is far larger than LDS";
    return STEP_ILLEGAL;
  }
  struct batch batch = {.wave = wave, .step = STEP_NEXT};
  start_access(&batch.global, wave, insn);
  batch.global.part = FIRST_PART;
  for (u32 i = 0; i < copy.iterations && rows && row_bytes; i++) move_tile(&batch, &copy, i, (u32)rows);
  move_batch(&batch);
  if (batch.step == STEP_NEXT && copy.arrives) batch.step = arrive(wave, insn, copy.barrier);
  return issued_if_done(wave, insn, batch.step);
}

void take_tensor_form(struct insn *insn, UNUSED struct syntax *syntax, struct transfer *transfer) {
  for (u8 next = 0; next < insn->operand_count;) take_operand(insn, &next, FIELD_NONE, false);
  join_queue(insn, transfer, QUEUE_TENSOR);
  insn->memory.is_copy = insn->memory.reads = insn->memory.writes = true;
  insn->memory.atomic = lds_barrier_arrive;
}

#define TENSOR(spellings, access_kind)                                                                                 \
  OP(.names = (spellings), .run = run_tensor_copy, .prepare = prepare_transfer, .flags = INSN_ALL_LANES,               \
     .data = &(const struct payload){.kind = (access_kind)})
TENSOR("tensor_load_to_lds", ACCESS_LOAD);
TENSOR("tensor_store_from_lds", ACCESS_STORE);
