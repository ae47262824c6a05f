// The calls that are not about the device: errors, the look-up of calls by name, and two conversions.
#include "tools/hip/runtime.h"

#include <string.h>

enum { HIP_6 = 600 }; // as hipGetProcAddress counts versions; HIP_VERSION is larger still

#define HIP_ERROR_ROW(name, code, text) {name, #name, text},
static const struct error_row {
  hip_status code;
  const char *name, *text;
} errors[] = {HIP_ERRORS(HIP_ERROR_ROW)};

// The last row stands for every code that has none.
static const struct error_row *error_row(hip_status code) {
  const struct error_row *row = errors;
  while (row->code != code && row->code != hipErrorUnknown) row++;
  return row;
}

EXPORTED const char *hipGetErrorName(hip_status code) { return error_row(code)->name; }
EXPORTED const char *hipGetErrorString(hip_status code) { return error_row(code)->text; }

EXPORTED hip_status hipDrvGetErrorName(hip_status code, const char **name) {
  return error_row(code)->code == code ? ANSWER(name, hipGetErrorName(code)) : hipErrorInvalidValue;
}

EXPORTED hip_status hipDrvGetErrorString(hip_status code, const char **text) {
  return error_row(code)->code == code ? ANSWER(text, hipGetErrorString(code)) : hipErrorInvalidValue;
}

// Older Clang converts half floats on the host through these, which AMD's library supplies.
union half_bits {
  _Float16 value;
  u16 bits;
};
EXPORTED f32 __gnu_h2f_ieee(u16 bits) { return (f32)(union half_bits){.bits = bits}.value; }
EXPORTED u16 __gnu_f2h_ieee(f32 value) { return (union half_bits){.value = (_Float16)value}.bits; }

static hip_status find_call(const char *name, void (**function)(void), int version, int *status) {
  if (!name || !*name || !function) return hipErrorInvalidValue;
  bool has_two_layouts = !strcmp(name, "hipGetDeviceProperties") || !strcmp(name, "hipChooseDevice");
  struct short_text wanted = short_format("%s%s", name, has_two_layouts && version >= HIP_6 ? "R0600" : "");
  const struct exported_call *call = exported_calls;
  while (call->name && strcmp(call->name, wanted.text) != 0) call++;
  *function = call->function;
  if (status) *status = !call->name;
  return call->name ? hipSuccess : hipErrorInvalidValue;
}

HIP_CALL(hipGetProcAddress, (const char *name, void (**function)(void), int version, UNUSED u64 flags, int *status),
         find_call(name, function, version, status))
