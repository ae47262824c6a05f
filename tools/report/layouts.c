// The JSON of a report, version 1.
#include "tools/report/model.h"

const char *const outcome_names[] = {"clean", "wrong-output", "diagnosed",   "timeout", "fault",
                                     "hang",  "device-lost",  "unsupported", NULL};
const char *const source_names[] = {"emulated", "emulated-hip", "hardware", "consan-log", NULL};
const char *const output_names[] = {"unchecked", "correct", "wrong", NULL};
const char *const severity_names[] = {"warning", "error", NULL};
const char *const ending_names[] = {"",        "finished",    "memory-fault", "trap", "fault",
                                    "timeout", "device-lost", "crashed",      NULL};

// clang-format off
const struct layout frame_layout = LAYOUT(report_frame,
    FIELD(report_frame, function),
    FIELD(report_frame, file),
    FIELD(report_frame, directory),
    FIELD(report_frame, line),
    FIELD(report_frame, nearest_line),
    FIELD(report_frame, column),
    FIELD(report_frame, source, UNSTORED));

const struct layout listing_layout = LAYOUT(site_listing,
    NESTED(site_listing, around, FIELD_LIST, site_layout),
    NESTED(site_listing, before, FIELD_LIST, site_layout),
    NESTED(site_listing, after, FIELD_LIST, site_layout));

const struct layout site_layout = LAYOUT(report_site,
    FIELD(report_site, role),
    FIELD(report_site, kernel),
    FIELD(report_site, dispatch),
    FIELD(report_site, stream),
    FIELD(report_site, argument),
    FIELD(report_site, argument_name),
    FIELD(report_site, tensor),
    FIELD(report_site, device),
    FIELD(report_site, code_object),
    FIELD(report_site, pc, HEXADECIMAL),
    FIELD(report_site, instruction),
    NESTED(report_site, frame, FIELD_PART, frame_layout),
    NESTED(report_site, inlined_into, FIELD_LIST, frame_layout),
    FIELD(report_site, workgroup),
    FIELD(report_site, wave),
    FIELD(report_site, lane),
    FIELD(report_site, waves),
    NESTED(report_site, host, FIELD_LIST, frame_layout),
    FIELD(report_site, configuration),
    NESTED(report_site, listing, FIELD_OBJECT, listing_layout, INTERNAL),
    NESTED(report_site, excerpt, FIELD_LIST, frame_layout, UNSTORED));

const struct layout finding_layout = LAYOUT(report_finding,
    FIELD(report_finding, id, EVEN_EMPTY),
    FIELD(report_finding, kind, INHERITED),
    FIELD(report_finding, cause, INHERITED),
    CHOICE(report_finding, severity, severity_names, NEEDED | INHERITED),
    FIELD(report_finding, message, INHERITED),
    FIELD(report_finding, detail, INHERITED),
    FIELD(report_finding, fix, INHERITED),
    FIELD(report_finding, compiler),
    FIELD(report_finding, target, INHERITED),
    FIELD(report_finding, count, EVEN_EMPTY),
    FIELD(report_finding, workgroups),
    FIELD(report_finding, space),
    FIELD(report_finding, buffer),
    FIELD(report_finding, offset),
    NESTED(report_finding, sites, FIELD_LIST, site_layout, EVEN_EMPTY),
    NESTED(report_finding, chain, FIELD_LIST, site_layout),
    FIELD(report_finding, schedule),
    NESTED(report_finding, steps, FIELD_LIST, site_layout),
    NESTED(report_finding, allocated_at, FIELD_LIST, frame_layout),
    NESTED(report_finding, freed_at, FIELD_LIST, frame_layout),
    FIELD(report_finding, engines),
    FIELD(report_finding, path),
    FIELD(report_finding, tests),
    FIELD(report_finding, reason),
    FIELD(report_finding, mend, INTERNAL),
    FIELD(report_finding, leads, INTERNAL),
    FIELD(report_finding, more, UNSTORED),
    NESTED(report_finding, pairs, FIELD_LIST, finding_layout));

static const struct layout schedules_layout = LAYOUT(schedule_count,
    FIELD(schedule_count, tried, EVEN_EMPTY),
    FIELD(schedule_count, complete, EVEN_EMPTY));

const struct layout dispatch_layout = LAYOUT(report_dispatch,
    FIELD(report_dispatch, kernel),
    FIELD(report_dispatch, target),
    FIELD(report_dispatch, code_object),
    FIELD(report_dispatch, grid),
    FIELD(report_dispatch, block),
    FIELD(report_dispatch, launches),
    FIELD(report_dispatch, unchecked),
    FIELD(report_dispatch, instructions),
    NESTED(report_dispatch, schedules, FIELD_OBJECT, schedules_layout),
    FIELD(report_dispatch, approximate),
    FIELD(report_dispatch, executed));

const struct layout settings_layout = LAYOUT(report_settings,
    FIELD(report_settings, checks),
    FIELD(report_settings, memory_model),
    FIELD(report_settings, registers),
    FIELD(report_settings, seed, EVEN_EMPTY),
    FIELD(report_settings, devices),
    FIELD(report_settings, schedule),
    FIELD(report_settings, explore),
    FIELD(report_settings, resident),
    FIELD(report_settings, same_value_races),
    FIELD(report_settings, numerics),
    FIELD(report_settings, strict),
    FIELD(report_settings, consan_limits),
    FIELD(report_settings, workgroup_stride),
    FIELD(report_settings, workgroup_offset),
    FIELD(report_settings, cell_stride),
    FIELD(report_settings, cell_offset),
    FIELD(report_settings, banks),
    FIELD(report_settings, delay));

const struct layout coverage_layout = LAYOUT(engine_coverage,
    FIELD(engine_coverage, engine),
    FIELD(engine_coverage, exact, EVEN_EMPTY),
    FIELD(engine_coverage, accesses, EVEN_EMPTY),
    FIELD(engine_coverage, checked, EVEN_EMPTY),
    FIELD(engine_coverage, findings, EVEN_EMPTY),
    FIELD(engine_coverage, caps));

const struct layout gap_layout = LAYOUT(report_gap,
    FIELD(report_gap, check),
    FIELD(report_gap, name),
    FIELD(report_gap, message));

static const struct layout mismatch_layout = LAYOUT(first_mismatch,
    FIELD(first_mismatch, index, EVEN_EMPTY),
    FIELD(first_mismatch, value),
    FIELD(first_mismatch, expected));

const struct layout comparison_layout = LAYOUT(output_comparison,
    FIELD(output_comparison, buffer),
    FIELD(output_comparison, elements, EVEN_EMPTY),
    NESTED(output_comparison, first, FIELD_OBJECT, mismatch_layout),
    FIELD(output_comparison, mismatches, EVEN_EMPTY),
    FIELD(output_comparison, largest_error));

const struct layout launch_layout = LAYOUT(launch_identity,
    FIELD(launch_identity, code_object),
    FIELD(launch_identity, kernel),
    FIELD(launch_identity, target),
    FIELD(launch_identity, grid),
    FIELD(launch_identity, block),
    FIELD(launch_identity, cluster),
    FIELD(launch_identity, last_block),
    FIELD(launch_identity, global_offset),
    FIELD(launch_identity, lds, EVEN_EMPTY),
    FIELD(launch_identity, inputs));

const struct layout buffer_layout = LAYOUT(report_buffer,
    FIELD(report_buffer, name),
    FIELD(report_buffer, type),
    FIELD(report_buffer, hash),
    FIELD(report_buffer, started_uninitialized),
    FIELD(report_buffer, data),
    NESTED(report_buffer, variant, FIELD_OBJECT, buffer_layout));

static const struct layout scan_layout = LAYOUT(scan_count,
    FIELD(scan_count, files, EVEN_EMPTY),
    FIELD(scan_count, kernels, EVEN_EMPTY));

const struct layout device_layout = LAYOUT(physical_device,
    FIELD(physical_device, name),
    FIELD(physical_device, library),
    FIELD(physical_device, runtime_version));

const struct layout run_layout = LAYOUT(run_summary,
    CHOICE(run_summary, ending, ending_names),
    CHOICE(run_summary, output, output_names, EVEN_EMPTY),
    FIELD(run_summary, hashes, EVEN_EMPTY));

const struct layout analysis_layout = LAYOUT(consan_analysis,
    FIELD(consan_analysis, complete, EVEN_EMPTY),
    FIELD(consan_analysis, capped, EVEN_EMPTY),
    FIELD(consan_analysis, code_objects, EVEN_EMPTY),
    FIELD(consan_analysis, engine),
    FIELD(consan_analysis, problem));

const struct layout report_layout = LAYOUT(report,
    CHOICE(report, source, source_names, NEEDED),
    CHOICE(report, outcome, outcome_names, NEEDED),
    CHOICE(report, output, output_names, EVEN_EMPTY),
    NESTED(report, dispatches, FIELD_LIST, dispatch_layout, NEEDED),
    NESTED(report, findings, FIELD_LIST, finding_layout, NEEDED),
    NESTED(report, suppressed, FIELD_LIST, finding_layout),
    CHOICE(report, stopped_by, outcome_names),
    NESTED(report, settings, FIELD_OBJECT, settings_layout),
    NESTED(report, coverage, FIELD_LIST, coverage_layout),
    NESTED(report, gaps, FIELD_LIST, gap_layout),
    FIELD(report, notes),
    FIELD(report, interrupted),
    FIELD(report, inconclusive),
    NESTED(report, expectations, FIELD_LIST, comparison_layout),
    FIELD(report, wrong_schedule),
    NESTED(report, launch, FIELD_OBJECT, launch_layout),
    NESTED(report, buffers, FIELD_LIST, buffer_layout),
    FIELD(report, exit_status),
    FIELD(report, held_targets, INTERNAL),
    FIELD(report, run_targets, INTERNAL),
    NESTED(report, scanned, FIELD_OBJECT, scan_layout),
    NESTED(report, device, FIELD_OBJECT, device_layout),
    CHOICE(report, ending, ending_names),
    FIELD(report, healthy_afterwards, TRUTH),
    NESTED(report, runs, FIELD_LIST, run_layout),
    FIELD(report, log),
    NESTED(report, consan, FIELD_OBJECT, analysis_layout));
// clang-format on
