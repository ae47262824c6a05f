// An allocation that begins and ends in streams may be used only by work that is ordered between the two.
#pragma once

#include "emu/machine.h"

// From any thread.
void lifetime_note_use(struct consan_device *machine, const struct allocation *allocation, const struct work *work);
void lifetime_run(struct consan_device *machine, const struct job *job);
void lifetimes_remember_works(const struct consan_device *machine); // those that a free could yet report
void lifetime_destroy(struct allocation *allocation);
