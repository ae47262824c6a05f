// Builds patches, and proves that one does what it says.
#include "tools/faults/patch.h"

#include "isa/disassembler.h"
#include "tools/common/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

void patch_free(struct patch *patch) {
  VEC_FREE(&patch->edits);
  VEC_FREE(&patch->promises);
}

void patch_describe(struct patch *patch, const char *format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(patch->summary, sizeof patch->summary, format, values);
  va_end(values);
}

static void set_word(struct patch *patch, const struct code_object *object, u64 address, u32 word) {
  const u8 *old = object->text + (address - object->text_address);
  if (memcmp(old, &word, sizeof word) != 0) VEC_PUSH(&patch->edits, (struct edit){(u64)(old - object->bytes), word});
}

static void promise(struct patch *patch, u64 address, const char *start, u32 size) {
  struct promise made = {.address = address, .size = size};
  snprintf(made.start, sizeof made.start, "%s", start);
  VEC_PUSH(&patch->promises, made);
}

void patch_bits(struct patch *patch, const struct listing *listing, const struct line *line, u32 word, u32 mask,
                u32 bits) {
  set_word(patch, listing->object, line->address + 4 * word, (line->code->words[word] & ~mask) | (bits & mask));
  promise(patch, line->address, line->insn->mnemonic, line->code->size);
}

void patch_drop(struct patch *patch, const struct listing *listing, const struct line *line) {
  static const struct line *const nop;
  for (u32 at = 0; at < line->code->size; at += 4) patch_place(patch, listing, line->address + at, &nop, 1);
}

void patch_place(struct patch *patch, const struct listing *listing, u64 address, const struct line *const *lines,
                 size_t count) {
  static const struct disassembly nop = {.text = "s_nop 0", .size = 4, .words = {S_NOP_0}};
  for (size_t i = 0; i < count; i++) {
    const struct disassembly *code = lines[i] ? lines[i]->code : &nop;
    promise(patch, address, code->text, code->size);
    for (u32 word = 0; word < code->size / 4; word++, address += 4)
      set_word(patch, listing->object, address, code->words[word]);
  }
}

static bool check_promises(const struct patch *patch, const struct code_object *patched, struct error *error) {
  struct disassembler *disassembler = disassembler_create(patched, patched->target, patch->lanes);
  bool ok = true;
  VEC_EACH (promise, &patch->promises) {
    const struct disassembly *code = disassemble(disassembler, promise->address);
    if (code && code->text && code->size == promise->size && starts_with(code->text, promise->start)) continue;
    ok = fail(error, "the patched word at 0x%" PRIx64 " decodes as '%s', not as '%s'",
              promise->address - patched->text_address, code && code->text ? code->text : "no instruction",
              promise->start);
    break;
  }
  disassembler_destroy(disassembler);
  return ok;
}

bool patch_apply(const struct patch *patch, const struct code_object *object, struct blob *file, struct error *error) {
  if (!blob_copy(file, object->bytes, object->size, error)) return false;
  VEC_EACH (edit, &patch->edits) memcpy(file->bytes + edit->offset, &edit->word, sizeof edit->word);
  struct code_object *patched = code_object_open(file->bytes, file->size, error);
  bool ok = patched && check_promises(patch, patched, error);
  code_object_close(patched);
  if (!ok) blob_free(file);
  return ok;
}
