// Seeded random instruction words, through the checks of the fuzz target.
#include "tests/fuzz/words.h"

#include "support/hash.h"

#include <criterion/criterion.h>

enum { WORD_COUNT = 20000 };

// Most uniform words are no instruction: the long encodings start with ones, and their spare fields must be zero.
static u32 likely_word(u32 index) {
  u64 bits = hash_pair(1, index), more = hash_mix(bits), choice = more % 8;
  if (index % 2) return (u32)(bits & (choice % 2 ? ~0U : more >> 32) & (choice < 2 ? bits >> 32 : ~0U));
  u32 start = (u32)(choice != 0) << 31 | (u32)(choice > 2) << 30;
  return (u32)((bits | start) & (more & 256 ? ~0U : more >> 32 | 0xffff0000));
}

Test(words, an_instruction_uses_only_the_registers_that_decoding_marks_and_does_the_same_for_a_gang) {
  static const char *const names[] = {"gfx950", "gfx1100", "gfx1201", "gfx1250"};
  static u32 words[WORD_COUNT];
  for (u32 i = 0; i < WORD_COUNT; i++) words[i] = likely_word(i);
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    struct word_counts counts = {0};
    struct error error = {0};
    cr_expect(check_words(target_named(names[i]), i % 2 ? 32 : 64, words, WORD_COUNT, &counts, &error), "%s",
              error.message);
    cr_expect_gt(counts.ran, WORD_COUNT / 5);
  }
}
