// LLVM's disassembler, behind a guard, since some damaged instructions make it crash.
#include "isa/disassembler.h"

#include "isa/crash_guard.h"
#include "isa/refused_words.h"
#include "support/alloc.h"
#include "support/map.h"
#include "support/vec.h"

#include <llvm-c/Disassembler.h>
#include <llvm-c/ErrorHandling.h>
#include <llvm-c/Target.h>
#include <pthread.h>

enum { SHORTEST_LATER_SWEEP = 4 << 10, LONGEST_SWEEP = 256 << 10, LONGEST_TEXT = 320 };

struct disassembler {
  const struct code_object *object;
  const struct target *target;
  u32 lanes;
  struct map by_address;
  struct arena arena;
};

// A context takes longer to make than most kernels take to decode, and serves one thread at a time.
struct idle_context {
  const struct target *target;
  u32 lanes;
  LLVMDisasmContextRef llvm;
};
static VEC(struct idle_context) idle_contexts;
static pthread_mutex_t idle_lock = PTHREAD_MUTEX_INITIALIZER;

struct sweep {
  struct disassembler *disassembler;
  LLVMDisasmContextRef llvm;
  u64 address, end;
};

struct disassembler *disassembler_create(const struct code_object *object, const char *target, u32 lanes) {
  struct disassembler *disassembler = NEW(struct disassembler);
  *disassembler = (struct disassembler){.object = object, .target = target_named(target), .lanes = lanes};
  return disassembler;
}

void disassembler_destroy(struct disassembler *disassembler) {
  if (!disassembler) return;
  map_free(&disassembler->by_address);
  arena_free(&disassembler->arena);
  free(disassembler);
}

static u64 bytes_left(const struct code_object *object, u64 address) {
  return object->text_address + object->text_size - address;
}

// Pads with zeros, because LLVM reads past a literal that the end of the code cuts off.
static void fetch_words(const struct code_object *object, u64 address, u32 *words, size_t size) {
  memset(words, 0, size);
  memcpy(words, object->text + (address - object->text_address), MIN(size, bytes_left(object, address)));
}

static void on_fatal_error(UNUSED const char *reason) { abandon_guarded_run(); }

static void start_llvm(void) {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUDisassembler();
  LLVMInstallFatalErrorHandler(on_fatal_error);
}

static LLVMDisasmContextRef take_context(const struct disassembler *disassembler) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start_llvm);
  LLVMDisasmContextRef llvm = NULL;
  pthread_mutex_lock(&idle_lock);
  VEC_EACH (idle, &idle_contexts) {
    if (idle->target != disassembler->target || idle->lanes != disassembler->lanes) continue;
    llvm = idle->llvm;
    *idle = idle_contexts.items[--idle_contexts.count];
    break;
  }
  pthread_mutex_unlock(&idle_lock);
  if (llvm) return llvm;
  // Without real-true16, LLVM drops the choice of a register's half.
  const char *features = disassembler->target->generation == GFX9 ? ""
                         : disassembler->target->generation == GFX10
                             ? (disassembler->lanes == 64 ? "+wavefrontsize64" : "")
                         : disassembler->lanes == 64 ? "+real-true16,+wavefrontsize64"
                                                     : "+real-true16";
  return LLVMCreateDisasmCPUFeatures("amdgcn-amd-amdhsa", disassembler->target->name, features, NULL, 0, NULL, NULL);
}

// Returns the instruction's size, or 0 if it is illegal.
static size_t ask_llvm(const struct disassembler *disassembler, LLVMDisasmContextRef llvm, u64 address,
                       const u32 *words, char *text) {
  u32 shown[LONGEST_WORDS];
  memcpy(shown, words, sizeof shown);
  prepare_words(disassembler->target, shown);
  size_t size = LLVMDisasmInstruction(llvm, (u8 *)shown, sizeof shown, 0, text, LONGEST_TEXT);
  // LLVM marks a bad field with a comment, and calls that success.
  if (!size || size > bytes_left(disassembler->object, address) || strstr(text, "/*") || strchr(text, ';')) return 0;
  mend_text(disassembler->target, words, text);
  return size;
}

static struct disassembly *remember(struct disassembler *disassembler, u64 address, const char *text, u32 size) {
  struct disassembly *entry = ARENA_NEW(&disassembler->arena, struct disassembly);
  text += strspn(text, " \t");
  size_t length = strlen(text);
  while (length && text[length - 1] == ' ') length--;
  entry->text = size ? arena_text(&disassembler->arena, text, length) : NULL;
  entry->size = size ? size : 4;
  fetch_words(disassembler->object, address, entry->words, sizeof entry->words);
  map_put(&disassembler->by_address, address, entry);
  return entry;
}

// To the end of the function. Most kernels need one sweep; one that calls others is likely to need their neighbours.
static u64 sweep_length(const struct disassembler *disassembler, u64 address) {
  const struct symbol *symbol = code_object_symbol_at(disassembler->object, address);
  u64 length = symbol && symbol->size ? symbol->address + symbol->size - address : SHORTEST_LATER_SWEEP;
  if (disassembler->by_address.count) length = MAX(length, SHORTEST_LATER_SWEEP);
  return MIN(MIN(length, LONGEST_SWEEP), bytes_left(disassembler->object, address));
}

static void run_sweep(void *context) {
  struct sweep *sweep = context;
  while (sweep->address < sweep->end) {
    char text[LONGEST_TEXT] = "";
    u32 words[LONGEST_WORDS];
    fetch_words(sweep->disassembler->object, sweep->address, words, sizeof words);
    size_t size = ask_llvm(sweep->disassembler, sweep->llvm, sweep->address, words, text);
    if (!map_get(&sweep->disassembler->by_address, sweep->address))
      remember(sweep->disassembler, sweep->address, text, (u32)size);
    sweep->address += size ? size : 4;
  }
}

static bool decodes(void *context, const u32 words[LONGEST_WORDS]) {
  const struct sweep *sweep = context;
  char text[LONGEST_TEXT] = "";
  return ask_llvm(sweep->disassembler, sweep->llvm, sweep->address, words, text);
}

// Only for a word that control reaches, since a sweep also meets padding and data.
static void examine(void *context) {
  const struct sweep *sweep = context;
  char text[LONGEST_TEXT] = "";
  u32 words[LONGEST_WORDS];
  fetch_words(sweep->disassembler->object, sweep->address, words, sizeof words);
  enum refusal refusal = examine_refused(sweep->disassembler->target, words, decodes, context);
  size_t size =
      refusal == REFUSAL_IGNORED ? ask_llvm(sweep->disassembler, sweep->llvm, sweep->address, words, text) : 0;
  struct disassembly *entry = remember(sweep->disassembler, sweep->address, text, (u32)size);
  entry->is_examined = true;
  entry->is_legal = refusal != REFUSAL_STANDS;
}

static void run_llvm(struct disassembler *disassembler, u64 address, void (*work)(void *sweep)) {
  struct sweep sweep = {disassembler, take_context(disassembler), address,
                        address + sweep_length(disassembler, address)};
  if (!sweep.llvm) return;
  if (run_guarded(work, &sweep) == GUARDED_CRASHED) {
    remember(disassembler, sweep.address, "", 0)->is_examined = true;
    LLVMDisasmDispose(sweep.llvm);
    return;
  }
  pthread_mutex_lock(&idle_lock);
  VEC_PUSH(&idle_contexts, (struct idle_context){disassembler->target, disassembler->lanes, sweep.llvm});
  pthread_mutex_unlock(&idle_lock);
}

const struct disassembly *disassemble(struct disassembler *disassembler, u64 address) {
  static const struct disassembly no_code = {.size = 4};
  const struct code_object *object = disassembler->object;
  if (address % 4 || address - object->text_address >= object->text_size) return &no_code;
  if (!map_get(&disassembler->by_address, address)) run_llvm(disassembler, address, run_sweep);
  const struct disassembly *code = map_get(&disassembler->by_address, address);
  if (code && !code->text && !code->is_examined) run_llvm(disassembler, address, examine);

  return map_get(&disassembler->by_address, address);
}
