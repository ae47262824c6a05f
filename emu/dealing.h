// Which worker commits which shards in a round. It changes only the speed, never a result.
#pragma once

#include "memmodel/log.h"

struct hand {
  u32 weights[SHARDS]; // about how many entries it has logged in each shard
  u64 shards;          // those dealt to it
  u64 load;            // and their weight
};

void hand_add_log(struct hand *hand, const struct log *log);
// Deals every shard to one of the hands, and clears the weights.
void deal_shards(struct hand *const *hands, u32 count);
