// The report of what a device has run and found.
#pragma once

#include "tools/report/report.h"

// Where in the host's code something was queued, allocated or freed.
struct argument_label {
  const char *argument_name, *tensor;
};
struct host_place {
  frame_list host;
  const char *configuration;
  VEC(struct argument_label) arguments;
};
typedef const struct host_place *place_finder(u64 origin);

// `find_place` is NULL where the device has been given no origins.
struct report *report_from_device(const struct consan_report *results, const struct consan_options *options,
                                  place_finder *find_place);
struct report *report_of_settings(const struct consan_options *settings); // of a device that has done nothing
