// hipRTC is AMD's own, which needs no GPU. Old programs import its calls from libamdhip64, so ours has their names, and
// passes each call on.
#include "tools/hip/hip.h"

#include <dlfcn.h>

// None takes more than these, or a float.
#define ARGUMENTS uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f, uintptr_t g, uintptr_t h
typedef uintptr_t rtc_call(ARGUMENTS);

static rtc_call *amds_call(const char *name) {
  static const char *const libraries[] = {"libhiprtc.so.7", "libhiprtc.so.6", "libhiprtc.so.5", "libhiprtc.so"};
  void *library = NULL;
  for (size_t i = 0; i < 2 * COUNT_OF(libraries) && !library; i++) // first for one that the program has loaded
    library = dlopen(libraries[i % COUNT_OF(libraries)], RTLD_LAZY | (i < COUNT_OF(libraries) ? RTLD_NOLOAD : 0));
  void *call = library ? dlsym(library, name) : NULL;
  if (!call) call_is_lacking(name);
  return (rtc_call *)call;
}

#define PASS_ON(name)                                                                                                  \
  EXPORTED uintptr_t hiprtc##name(ARGUMENTS) { return amds_call(__func__)(a, b, c, d, e, f, g, h); }

PASS_ON(AddNameExpression)
PASS_ON(CompileProgram)
PASS_ON(CreateProgram)
PASS_ON(DestroyProgram)
PASS_ON(GetBitcode)
PASS_ON(GetBitcodeSize)
PASS_ON(GetCode)
PASS_ON(GetCodeSize)
PASS_ON(GetErrorString)
PASS_ON(GetLoweredName)
PASS_ON(GetProgramLog)
PASS_ON(GetProgramLogSize)
PASS_ON(LinkAddData)
PASS_ON(LinkAddFile)
PASS_ON(LinkComplete)
PASS_ON(LinkCreate)
PASS_ON(LinkDestroy)
PASS_ON(Version)
