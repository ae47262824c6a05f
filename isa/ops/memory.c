// Loads and stores of every width, and the cache policy that they carry.
#include "isa/ops/memory.h"

u8 take_operand(struct insn *insn, u8 *next, enum field field, bool written) {
  if (*next >= insn->operand_count) return NO_OPERAND;
  struct operand *operand = &insn->operand[*next];
  operand->field = field;
  operand->read = !written;
  operand->written = written;
  return (*next)++;
}

void mark_atomic_result(struct insn *insn, struct transfer *transfer) {
  if (!insn->memory.returns) return;
  transfer->result = transfer->payload.has_second ? insn->operand_count++ : 0; // a swap writes half of what it reads
  struct operand *result = &insn->operand[transfer->result];
  *result = insn->operand[0];
  result->count = transfer->payload.bytes / 4;
  result->read = !transfer->payload.has_second;
  result->written = true;
}

void join_queue(struct insn *insn, struct transfer *transfer, enum queue queue) {
  transfer->queue = queue;
  insn->memory.queues = (u8)(1 << queue);
}

static enum scope take_named_scope(struct syntax *syntax) {
  const struct modifier *scope = take_modifier(syntax, "scope");
  take_modifier(syntax, "th");
  take_flag(syntax, "nv");
  if (!scope || !strcmp(scope->text, "SCOPE_CU")) return SCOPE_WAVE;
  if (!strcmp(scope->text, "SCOPE_SE")) return syntax->config->target->has_clusters ? SCOPE_CLUSTER : SCOPE_GROUP;
  return strcmp(scope->text, "SCOPE_DEV") ? SCOPE_SYSTEM : SCOPE_DEVICE;
}

// On an atomic, the bit that elsewhere asks for coherence asks for the old value (CDNA3 9.1.10, RDNA4 4.1.1).
void take_cache_policy(struct insn *insn, struct syntax *syntax, enum access_kind kind) {
  struct memory_use *memory = &insn->memory;
  bool is_atomic = kind == ACCESS_ATOMIC;
  enum scope_bits bits = syntax->config->target->scope_bits;
  if (bits == BITS_SCOPE) {
    memory->scope = take_named_scope(syntax);
    memory->returns = is_atomic && bit_field(syntax->words[1], 20, 1);
  } else if (bits != BITS_SC || insn->unit == UNIT_SMEM) {
    bool glc = take_flag(syntax, "glc"), slc = take_flag(syntax, "slc"), dlc = take_flag(syntax, "dlc");
    take_flag(syntax, "scc");
    memory->is_volatile = bits == BITS_GLC && dlc && !slc; // both together are nontemporal
    // On a vector store glc is a hint. A scalar store that has it writes through (CDNA3 8.1).
    bool is_coherent = is_atomic || (glc && (kind == ACCESS_LOAD || insn->unit == UNIT_SMEM));
    memory->scope = !is_coherent ? SCOPE_WAVE : bits == BITS_GLC_DLC && !dlc && !is_atomic ? SCOPE_GROUP : SCOPE_SYSTEM;

    memory->returns = is_atomic && glc;
  } else {
    static const u8 scopes[2][2] = {{SCOPE_WAVE, SCOPE_GROUP}, {SCOPE_DEVICE, SCOPE_SYSTEM}};
    bool sc0 = take_flag(syntax, "sc0"), sc1 = take_flag(syntax, "sc1");
    take_flag(syntax, "nt");
    memory->scope = is_atomic ? scopes[1][sc1] : scopes[sc1][sc0];
    memory->returns = is_atomic && sc0;
  }
}

// LDS has no caches and its instructions no scope bits, so any of them may be an atomic. No source atomic becomes a
// copy, or a scalar access.
static void set_scopes(struct insn *insn, const struct payload *payload, const struct memory_rules *rules) {
  struct memory_use *memory = &insn->memory;
  bool is_atomic = payload->kind == ACCESS_ATOMIC;
  u8 widest = memory->scope;
  if (!payload->to_lds && insn->unit != UNIT_SMEM) widest = MAX(widest, rules->unmarked_scope[payload->kind]);
  memory->global_scopes = (struct scopes){is_atomic ? widest : memory->scope, widest};
  if (is_atomic) memory->lds_scopes = (struct scopes){SCOPE_SYSTEM, SCOPE_SYSTEM};
  else if (insn->unit == UNIT_LDS) memory->lds_scopes = (struct scopes){SCOPE_WAVE, SCOPE_SYSTEM};
  else if (insn->unit == UNIT_FLAT) memory->lds_scopes = memory->global_scopes;
}

static const struct form {
  const char *prefix;
  enum unit unit;
  form_fn *take;
} forms[] = {
    {"ds_", UNIT_LDS, take_lds_form},           {"s_", UNIT_SMEM, take_scalar_form},
    {"global_", UNIT_VMEM, take_global_form},   {"cluster_", UNIT_VMEM, take_global_form},
    {"scratch_", UNIT_VMEM, take_scratch_form}, {"flat_", UNIT_FLAT, take_flat_form},
    {"tensor_", UNIT_VMEM, take_tensor_form},   {"", UNIT_VMEM, take_buffer_form},
};

static enum queue queue_of(const struct insn *insn, const struct transfer *transfer, const struct target *target) {
  if (insn->unit == UNIT_LDS) return QUEUE_LDS;
  if (insn->unit == UNIT_SMEM) return QUEUE_SCALAR;
  bool gives_value = transfer->payload.kind == ACCESS_LOAD || insn->memory.returns;
  return gives_value ? QUEUE_LOAD : target->waits->store_queue;
}

static void mark_half(struct operand *operand, enum half half) {
  operand->low_half = half == HALF_LOW;
  operand->high_half = half == HALF_HIGH;
}

struct transfer *take_transfer(struct insn *insn, struct syntax *syntax, const struct payload *payload) {
  const struct form *form = forms;
  while (!starts_with(insn->mnemonic, form->prefix)) form++;
  struct transfer *transfer = ARENA_NEW(syntax->arena, struct transfer);
  *transfer = (struct transfer){.payload = *payload,
                                .generation = syntax->config->target->generation,
                                .offset = (i32)take_number(syntax, "offset", 0),
                                .scale = take_flag(syntax, "scale_offset") ? payload->bytes : 1,
                                .whole_element = payload->kind == ACCESS_ATOMIC,
                                .clears_other_half = syntax->config->target->has_ecc,
                                .flushes_f32_sums = syntax->config->target->flushes_sums};
  transfer->result = transfer->data = transfer->second = NO_OPERAND;
  transfer->address = transfer->base = transfer->scalar_offset = NO_OPERAND;
  insn->operand[NO_OPERAND] = (struct operand){.kind = OPERAND_OFF, .reg = SGPR_ZERO};
  insn->detail = transfer;
  insn->unit = form->unit;
  insn->memory.reads = payload->kind != ACCESS_STORE;
  insn->memory.writes = payload->kind != ACCESS_LOAD;
  insn->memory.is_swap = payload->is_swap;
  insn->memory.atomic = payload->atomic;
  if (form->unit == UNIT_LDS) insn->memory.returns = payload->atomic && strstr(insn->mnemonic, "_rtn_");
  else take_cache_policy(insn, syntax, payload->kind);
  set_scopes(insn, payload, syntax->config->memory);
  join_queue(insn, transfer, queue_of(insn, transfer, syntax->config->target));
  form->take(insn, syntax, transfer);

  if (payload->half && payload->kind == ACCESS_STORE) mark_half(&insn->operand[transfer->data], payload->half);
  else if (payload->half && !transfer->clears_other_half) mark_half(&insn->operand[transfer->result], payload->half);
  return transfer;
}

bool prepare_transfer(struct insn *insn, struct syntax *syntax) {
  const struct payload *payload = insn->op->data;
  if (payload->kind == ACCESS_LOAD && take_flag(syntax, "lds")) return prepare_copy(insn, syntax);
  take_transfer(insn, syntax, payload);
  return true;
}

void let_gangs_transfer(struct insn *insn) {
  const struct transfer *transfer = transfer_of(insn);
  if (transfer->gang_form && !transfer->payload.to_lds)
    insn->run_gang = host_lane_moves()->run_gang[transfer->gang_form];
}

static bool prepare_plain_transfer(struct insn *insn, struct syntax *syntax) {
  prepare_transfer(insn, syntax);
  let_gangs_transfer(insn);
  return true;
}

enum step run_load(struct wave *wave, const struct insn *insn) {
  const struct transfer *transfer = transfer_of(insn);
  struct access access;
  start_access(&access, wave, insn);
  access.result = registers_of(wave, insn, transfer->result);
  return issued_if_done(wave, insn, transfer->reach(wave, &access));
}

static enum step run_signed_load(struct wave *wave, const struct insn *insn) {
  enum step step = run_load(wave, insn);
  if (step != STEP_NEXT) return step;
  const struct transfer *transfer = transfer_of(insn);
  u32 *result = registers_of(wave, insn, transfer->result);
  u64 exec = exec_mask(wave);
  EACH_LANE_CHUNK(lane, wave) {
    u32x8 loaded = LANES_AT(result, lane);
    LANES_AT(result, lane) = blend(chunk_from_bits(exec >> lane), extended(loaded, &transfer->payload), loaded);
  }
  return STEP_NEXT;
}

void write_half(struct wave *wave, const struct insn *insn, const u32 *values) {
  const struct transfer *transfer = transfer_of(insn);
  u32 *result = registers_of(wave, insn, transfer->result);
  u32 shift = transfer->payload.half == HALF_HIGH ? 16 : 0;
  u32 changed = transfer->clears_other_half ? ~0U : 0xffffU << shift;
  u64 exec = exec_mask(wave);
  EACH_LANE_CHUNK(lane, wave) {
    u32x8 placed = (extended(LANES_AT(values, lane), &transfer->payload) & 0xffff) << shift;
    LANES_AT(result, lane) = blend(chunk_from_bits(exec >> lane) & changed, placed, LANES_AT(result, lane));
  }
}

static enum step run_half_load(struct wave *wave, const struct insn *insn) {
  struct access access;
  _Alignas(32) u32 loaded[MAX_LANES] = {0};
  start_access(&access, wave, insn);
  access.result = loaded;
  enum step step = transfer_of(insn)->reach(wave, &access);
  if (step == STEP_NEXT) write_half(wave, insn, loaded);
  return issued_if_done(wave, insn, step);
}

enum step run_store(struct wave *wave, const struct insn *insn) {
  const struct transfer *transfer = transfer_of(insn);
  struct access access;
  start_access(&access, wave, insn);
  access.data = registers_of(wave, insn, transfer->data);
  return issued_if_done(wave, insn, transfer->reach(wave, &access));
}

static enum step run_high_store(struct wave *wave, const struct insn *insn) {
  const struct transfer *transfer = transfer_of(insn);
  const u32 *data = registers_of(wave, insn, transfer->data);
  struct access access;
  _Alignas(32) u32 halves[MAX_LANES];
  EACH_LANE_CHUNK(lane, wave) LANES_AT(halves, lane) = LANES_AT(data, lane) >> 16;
  start_access(&access, wave, insn);
  access.data = halves;
  return issued_if_done(wave, insn, transfer->reach(wave, &access));
}

#define VECTOR_MEMORY "{global,flat,scratch,buffer}"
#define TRANSFER(spellings, handler, ...)                                                                              \
  OP(.names = (spellings), .run = (handler), .prepare = prepare_plain_transfer,                                        \
     .data = &(const struct payload){__VA_ARGS__})
// `name` and `gfx9_name` end the vector memory spellings, and `lds_name` those of LDS.
#define LOAD(name, gfx9_name, lds_name, others, handler, ...)                                                          \
  TRANSFER(VECTOR_MEMORY "_load_{" name "," gfx9_name "} ds_{load,read}_" lds_name others, handler,                    \
           .kind = ACCESS_LOAD, .bytes = __VA_ARGS__)
#define STORE(name, gfx9_name, lds_name, others, handler, ...)                                                         \
  TRANSFER(VECTOR_MEMORY "_store_{" name "," gfx9_name "} ds_{store,write}_" lds_name others, handler,                 \
           .kind = ACCESS_STORE, .bytes = __VA_ARGS__)
#define SCALAR_LOAD(name) " s_{,buffer_}load_" name
#define SCALAR_STORE(name) " s_{,buffer_,scratch_}store_" name
// The monitor only ends a later s_monitor_sleep early. A multicast load gives data only to the waves that ask for it,
// so each of them may as well load for itself.
#define WIDE_LOADS(name, gfx9_name)                                                                                    \
  SCALAR_LOAD("{" name "," gfx9_name "}")                                                                              \
  " s_scratch_load_" gfx9_name " {global,flat}_load_monitor_" name " cluster_load_" name

// clang-format off
LOAD("u8",   "ubyte",   "u8",   SCALAR_LOAD("u8"),             run_load,        1);
LOAD("i8",   "sbyte",   "i8",   SCALAR_LOAD("i8"),             run_signed_load, 1, .is_signed = true);
LOAD("u16",  "ushort",  "u16",  SCALAR_LOAD("u16"),            run_load,        2);
LOAD("i16",  "sshort",  "i16",  SCALAR_LOAD("i16"),            run_signed_load, 2, .is_signed = true);
LOAD("b32",  "dword",   "b32",  WIDE_LOADS("b32", "dword")
                                " global_load_{addtid_b32,dword_addtid}  ds_{load,read}_addtid_b32", run_load, 4);
LOAD("b64",  "dwordx2", "b64",  WIDE_LOADS("b64", "dwordx2"),  run_load,        8);
LOAD("b96",  "dwordx3", "b96",  SCALAR_LOAD("b96"),            run_load,        12);
LOAD("b128", "dwordx4", "b128", WIDE_LOADS("b128", "dwordx4"), run_load,        16);
TRANSFER("s_{,buffer_}load_{b256,dwordx8}",  run_load, .kind = ACCESS_LOAD, .bytes = 32);
TRANSFER("s_{,buffer_}load_{b512,dwordx16}", run_load, .kind = ACCESS_LOAD, .bytes = 64);

LOAD("d16_u8",     "ubyte_d16",    "u8_d16",     "", run_half_load, 1, .half = HALF_LOW);
LOAD("d16_hi_u8",  "ubyte_d16_hi", "u8_d16_hi",  "", run_half_load, 1, .half = HALF_HIGH);
LOAD("d16_i8",     "sbyte_d16",    "i8_d16",     "", run_half_load, 1, .half = HALF_LOW, .is_signed = true);
LOAD("d16_hi_i8",  "sbyte_d16_hi", "i8_d16_hi",  "", run_half_load, 1, .half = HALF_HIGH, .is_signed = true);
LOAD("d16_b16",    "short_d16",    "u16_d16",    "", run_half_load, 2, .half = HALF_LOW);
LOAD("d16_hi_b16", "short_d16_hi", "u16_d16_hi", "", run_half_load, 2, .half = HALF_HIGH);

STORE("b8",         "byte",         "b8",         "",                      run_store,      1, .half = HALF_LOW);
STORE("b16",        "short",        "b16",        "",                      run_store,      2, .half = HALF_LOW);
STORE("d16_hi_b8",  "byte_d16_hi",  "b8_d16_hi",  "",                      run_high_store, 1, .half = HALF_HIGH);
STORE("d16_hi_b16", "short_d16_hi", "b16_d16_hi", "",                      run_high_store, 2, .half = HALF_HIGH);
STORE("b32",        "dword",        "b32",        SCALAR_STORE("dword")
                                " global_store_{addtid_b32,dword_addtid}  ds_{store,write}_addtid_b32", run_store, 4);
STORE("b64",        "dwordx2",      "b64",        SCALAR_STORE("dwordx2"), run_store,      8);
STORE("b96",        "dwordx3",      "b96",        "",                      run_store,      12);
STORE("b128",       "dwordx4",      "b128",       SCALAR_STORE("dwordx4"), run_store,      16);
// clang-format on
