// The hash map, against a plain array.
#include "support/hash.h"
#include "support/map.h"

#include <criterion/criterion.h>

Test(map, agrees_with_an_array_over_seeded_puts_and_removals) {
  const char *expected[300] = {0}, values[7] = {0};
  struct map map = {0};
  for (u64 step = 0; step < 20000; step++) {
    u64 key = hash_pair(1, step) % COUNT_OF(expected), probe = hash_pair(2, step) % COUNT_OF(expected);
    expected[key] = hash_pair(3, step) % 3 ? &values[step % COUNT_OF(values)] : NULL;
    if (expected[key]) map_put(&map, key, expected[key]);
    else map_remove(&map, key);
    if (map_get(&map, probe) != expected[probe]) cr_assert_fail("key %lu at step %lu", probe, step);
  }
  size_t count = 0;
  for (size_t key = 0; key < COUNT_OF(expected); key++) count += expected[key] != NULL;
  cr_assert_eq(map.count, count);
  map_free(&map);
}
