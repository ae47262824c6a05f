// LLVM's disassembler, in a child process, since some damaged instructions make it crash.
#include "isa/disassembler.h"

#include "isa/llvm_faults.h"
#include "support/alloc.h"
#include "support/map.h"

#include <errno.h>
#include <llvm-c/Disassembler.h>
#include <llvm-c/Target.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SHORTEST_LATER_SWEEP = 4 << 10, LONGEST_SWEEP = 256 << 10, LONGEST_TEXT = 320 };

struct disassembler {
  const struct code_object *object;
  const struct target *target;
  u32 lanes;
  struct map by_address;
  struct arena arena;
};

// What the child leaves: for each instruction a byte with its size (0 if illegal), then its text.
struct sweep {
  volatile size_t used;
  volatile bool started;
  char records[];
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

static LLVMDisasmContextRef start_llvm(const struct disassembler *disassembler) {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUDisassembler();
  // Without real-true16, LLVM drops the choice of a register's half.
  const char *features = disassembler->target->generation == GFX9 ? ""
                         : disassembler->lanes == 64              ? "+real-true16,+wavefrontsize64"
                                                                  : "+real-true16";
  return LLVMCreateDisasmCPUFeatures("amdgcn-amd-amdhsa", disassembler->target->name, features, NULL, 0, NULL, NULL);
}

// Returns the instruction's size, or 0 if it is illegal.
static size_t ask_llvm(const struct disassembler *disassembler, LLVMDisasmContextRef llvm, u64 address, char *text) {
  u32 words[LONGEST_WORDS], shown[LONGEST_WORDS];
  fetch_words(disassembler->object, address, words, sizeof words);
  memcpy(shown, words, sizeof words);
  prepare_words(disassembler->target, shown);
  size_t size = LLVMDisasmInstruction(llvm, (u8 *)shown, sizeof shown, 0, text, LONGEST_TEXT);
  // LLVM marks a bad field with a comment, and calls that success.
  if (!size || size > bytes_left(disassembler->object, address) || strstr(text, "/*") || strchr(text, ';')) return 0;
  mend_text(disassembler->target, words, text);
  return size;
}

static _Noreturn void sweep_in_child(const struct disassembler *disassembler, u64 address, u64 end,
                                     struct sweep *sweep) {
  // A crash here is an answer: no handler, core file or message should follow it.
  static const int crashes[] = {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGTRAP};
  for (size_t i = 0; i < COUNT_OF(crashes); i++) signal(crashes[i], SIG_DFL);
  signal(SIGINT, SIG_IGN);
  prctl(PR_SET_DUMPABLE, 0);
  close(STDERR_FILENO);
  LLVMDisasmContextRef llvm = start_llvm(disassembler);
  sweep->started = llvm != NULL;
  while (llvm && address < end) {
    char *record = sweep->records + sweep->used, *text = record + 1;
    size_t size = ask_llvm(disassembler, llvm, address, text);
    if (!size) text[0] = 0;
    record[0] = (char)size;
    sweep->used += 2 + strlen(text);
    address += size ? size : 4;
  }
  _exit(0);
}

static void remember(struct disassembler *disassembler, u64 address, const char *text, u32 size) {
  if (map_get(&disassembler->by_address, address)) return;
  struct disassembly *entry = ARENA_NEW(&disassembler->arena, struct disassembly);
  text += strspn(text, " \t");
  size_t length = strlen(text);
  while (length && text[length - 1] == ' ') length--;
  entry->text = size ? arena_text(&disassembler->arena, text, length) : NULL;
  entry->size = size ? size : 4;
  fetch_words(disassembler->object, address, entry->words, sizeof entry->words);
  map_put(&disassembler->by_address, address, entry);
}

// To the end of the function. Most kernels need one sweep; one that calls others is likely to need their neighbours.
static u64 sweep_length(const struct disassembler *disassembler, u64 address) {
  const struct symbol *symbol = code_object_symbol_at(disassembler->object, address);
  u64 length = symbol && symbol->size ? symbol->address + symbol->size - address : SHORTEST_LATER_SWEEP;
  if (disassembler->by_address.count) length = MAX(length, SHORTEST_LATER_SWEEP);
  return MIN(MIN(length, LONGEST_SWEEP), bytes_left(disassembler->object, address));
}

static void sweep_from(struct disassembler *disassembler, u64 address) {
  u64 end = address + sweep_length(disassembler, address);
  size_t capacity = sizeof(struct sweep) + ((end - address) / 4 + 1) * (LONGEST_TEXT + 2);
  struct sweep *sweep = mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (sweep == MAP_FAILED) return;
  pid_t child = fork();
  if (child == 0) sweep_in_child(disassembler, address, end, sweep);
  while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR) continue;
  for (const char *record = sweep->records; record < sweep->records + sweep->used; record += 2 + strlen(record + 1)) {
    remember(disassembler, address, record + 1, (u8)record[0]);
    address += record[0] ? (u8)record[0] : 4;
  }
  if (sweep->started && address < end) remember(disassembler, address, "", 0); // LLVM died of this one
  munmap(sweep, capacity);
}

const struct disassembly *disassemble(struct disassembler *disassembler, u64 address) {
  static const struct disassembly no_code = {.size = 4};
  const struct code_object *object = disassembler->object;
  if (address % 4 || address - object->text_address >= object->text_size) return &no_code;
  if (!map_get(&disassembler->by_address, address)) sweep_from(disassembler, address);
  return map_get(&disassembler->by_address, address);
}
