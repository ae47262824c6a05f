// The host's side of hostcall, by which the device library prints, reports a failed assert and asks for memory.
#pragma once

#include "emu/consan_emu.h"
#include "support/base.h"

#include <stdio.h>

struct hostcall;

// `out` is the kernels' standard output. NULL if there is no memory for it.
struct hostcall *hostcall_create(struct consan_device *device, u64 *host_addresses_used, FILE *out);
void hostcall_destroy(struct hostcall *hostcall);
u64 hostcall_buffer(const struct hostcall *hostcall);

// Answers the calls that wait, between two rounds. False if there was none.
bool hostcall_serve(struct hostcall *hostcall);
