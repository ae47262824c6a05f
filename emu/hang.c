#include "emu/hang.h"

static const struct insn *standing_at(const struct live_wave *live) {
  if (live->status == WAVE_AT_BARRIER) return live->barrier_insn;
  if (live->status == WAVE_ASLEEP) return live->sleep.insn;
  return live->step && *live->step ? *live->step : live->block->insns;
}

static void report_waves(struct consan_device *device, struct finding finding, bool only_deadlocked) {
  VEC(struct site) sites = {0};
  VEC_EACH (slot, &device->slots) {
    struct cluster *cluster = (*slot)->cluster;
    if (!cluster || (only_deadlocked && !is_deadlocked(cluster))) continue;
    EACH_GROUP (group, cluster)
      EACH_LIVE_WAVE (live, group) {
        const char *role = live->status == WAVE_AT_BARRIER ? "waits at the barrier"
                           : live->status == WAVE_ASLEEP   ? "polls"
                                                           : "runs";
        size_t at = 0;
        while (at < sites.count && sites.items[at].insn != standing_at(live)) at++;
        if (at == sites.count)
          VEC_PUSH(&sites, (struct site){role, standing_at(live), group->info.serial, live->number, -1, 0});
        sites.items[at].waves++;
      }
  }
  finding.moment = (struct moment){device->progress.rounds, sites.count ? sites.items[0].group : 0, ~0ULL, 0};
  finding.sites = sites.items;
  finding.site_count = (u32)sites.count;
  findings_add(&device->findings, &finding);
  VEC_FREE(&sites);
}

void report_deadlock(struct consan_device *device) {
  report_waves(device,
               (struct finding){.kind = "hang",
                                .cause = "barrier",
                                .message = "these waves wait at a barrier that nothing can complete"},
               true);
  device_stop(device, CONSAN_HANG);
}

void report_timeout(struct consan_device *device, const char *message) {
  report_waves(device, (struct finding){.kind = "timeout", .is_warning = true, .message = message}, false);
  device_stop(device, CONSAN_TIMEOUT);
}
