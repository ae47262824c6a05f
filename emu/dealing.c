// A log that one core writes and another reads costs about as much to move as to commit. So a shard goes to the worker
// that logged most of it, where that leaves the loads even. The others go in runs, since a wide entry, such as a
// tile's, is walked by every worker that has one of its shards.
#include "emu/dealing.h"

enum { ENTRY_WEIGHT = 16 };

void hand_add_log(struct hand *hand, const struct log *log) {
  if (!log->shards) return;
  u32 weight = (u32)divide_up(ENTRY_WEIGHT * log->entries.count, (u32)__builtin_popcountll(log->shards));
  EACH_BIT (shard, log->shards) hand->weights[shard] += weight;
}

struct deal {
  struct hand *const *hands;
  u32 count;
  u64 left, weights[SHARDS];
};

static void give(struct deal *deal, struct hand *hand, u64 shard) {
  hand->shards |= 1ULL << shard;
  hand->load += deal->weights[shard];
  deal->left &= ~(1ULL << shard);
}

static struct hand *lightest(const struct deal *deal) {
  struct hand *best = deal->hands[0];
  for (u32 i = 1; i < deal->count; i++)
    if (deal->hands[i]->load < best->load) best = deal->hands[i];
  return best;
}

void deal_shards(struct hand *const *hands, u32 count) {
  struct deal deal = {hands, count, ~0ULL, {0}};
  u64 fair = 0;
  for (u32 i = 0; i < count; i++) {
    hands[i]->shards = hands[i]->load = 0;
    for (u32 shard = 0; shard < SHARDS; shard++) deal.weights[shard] += hands[i]->weights[shard];
  }
  for (u32 shard = 0; shard < SHARDS; shard++) fair += deal.weights[shard];
  fair /= count;
  // A shard of counters may be a whole share by itself.
  EACH_BIT (shard, deal.left)
    if (2 * deal.weights[shard] > fair) give(&deal, lightest(&deal), shard);
  for (u32 i = 0; i < count; i++) {
    EACH_BIT (shard, deal.left)
      if (4ULL * hands[i]->weights[shard] > 3 * deal.weights[shard] && hands[i]->load < fair + fair / 4)
        give(&deal, hands[i], shard);
    memset(hands[i]->weights, 0, sizeof hands[i]->weights);
  }
  struct hand *hand = lightest(&deal);
  EACH_BIT (shard, deal.left) {
    if (hand->load + deal.weights[shard] / 2 > fair) hand = lightest(&deal);
    give(&deal, hand, shard);
  }
}
