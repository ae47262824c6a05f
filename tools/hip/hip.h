// HIP's ABI, as far as we serve it, and the way that a call is defined. No HIP header is needed to build us.
#pragma once

#include "support/base.h"

// name, code, hipGetErrorString. Those that we return, and the others that a program is likely to name.
#define HIP_ERRORS(X)                                                                                                  \
  X(hipSuccess, 0, "no error")                                                                                         \
  X(hipErrorInvalidValue, 1, "invalid argument")                                                                       \
  X(hipErrorOutOfMemory, 2, "out of memory")                                                                           \
  X(hipErrorNotInitialized, 3, "initialization error")                                                                 \
  X(hipErrorDeinitialized, 4, "driver shutting down")                                                                  \
  X(hipErrorInvalidConfiguration, 9, "invalid configuration argument")                                                 \
  X(hipErrorInvalidPitchValue, 12, "invalid pitch argument")                                                           \
  X(hipErrorInvalidSymbol, 13, "invalid device symbol")                                                                \
  X(hipErrorInvalidDevicePointer, 17, "invalid device pointer")                                                        \
  X(hipErrorInvalidMemcpyDirection, 21, "invalid copy direction for memcpy")                                           \
  X(hipErrorInsufficientDriver, 35, "driver version is insufficient for runtime version")                              \
  X(hipErrorMissingConfiguration, 52, "__global__ function call is not configured")                                    \
  X(hipErrorInvalidDeviceFunction, 98, "invalid device function")                                                      \
  X(hipErrorNoDevice, 100, "no ROCm-capable device is detected")                                                       \
  X(hipErrorInvalidDevice, 101, "invalid device ordinal")                                                              \
  X(hipErrorInvalidImage, 200, "device kernel image is invalid")                                                       \
  X(hipErrorInvalidContext, 201, "invalid device context")                                                             \
  X(hipErrorNoBinaryForGpu, 209, "no kernel image is available for execution on the device")                           \
  X(hipErrorUnsupportedLimit, 215, "limit is not supported on this architecture")                                      \
  X(hipErrorFileNotFound, 301, "file not found")                                                                       \
  X(hipErrorInvalidHandle, 400, "invalid resource handle")                                                             \
  X(hipErrorIllegalState, 401, "the operation cannot be performed in the present state")                               \
  X(hipErrorNotFound, 500, "named symbol not found")                                                                   \
  X(hipErrorNotReady, 600, "device not ready")                                                                         \
  X(hipErrorIllegalAddress, 700, "an illegal memory access was encountered")                                           \
  X(hipErrorLaunchOutOfResources, 701, "too many resources requested for launch")                                      \
  X(hipErrorPeerAccessAlreadyEnabled, 704, "peer access is already enabled")                                           \
  X(hipErrorPeerAccessNotEnabled, 705, "peer access has not been enabled")                                             \
  X(hipErrorContextIsDestroyed, 709, "context is destroyed")                                                           \
  X(hipErrorAssert, 710, "device-side assert triggered")                                                               \
  X(hipErrorHostMemoryAlreadyRegistered, 712, "part or all of the requested memory range is already mapped")           \
  X(hipErrorHostMemoryNotRegistered, 713, "pointer does not correspond to a registered memory region")                 \
  X(hipErrorLaunchFailure, 719, "unspecified launch failure")                                                          \
  X(hipErrorCooperativeLaunchTooLarge, 720, "too many blocks in cooperative launch")                                   \
  X(hipErrorNotSupported, 801, "operation not supported")                                                              \
  X(hipErrorStreamCaptureUnsupported, 900, "operation not permitted when stream is capturing")                         \
  X(hipErrorStreamCaptureInvalidated, 901, "operation failed due to a previous error during capture")                  \
  X(hipErrorStreamCaptureMerge, 902, "operation would result in a merge of separate capture sequences")                \
  X(hipErrorStreamCaptureUnmatched, 903, "capture was not ended in the same stream as it began")                       \
  X(hipErrorStreamCaptureUnjoined, 904, "capturing stream has unjoined work")                                          \
  X(hipErrorStreamCaptureIsolation, 905, "dependency created on uncaptured work in another stream")                    \
  X(hipErrorStreamCaptureImplicit, 906,                                                                                \
    "operation would make the legacy stream depend on a capturing blocking stream")                                    \
  X(hipErrorCapturedEvent, 907, "operation not permitted on an event last recorded in a capturing stream")             \
  X(hipErrorStreamCaptureWrongThread, 908, "attempt to terminate a thread-local capture sequence from another thread") \
  X(hipErrorGraphExecUpdateFailure, 910,                                                                               \
    "the graph update was not performed because it included changes which violated constraints specific to "           \
    "instantiated graph update")                                                                                       \
  X(hipErrorUnknown, 999, "unknown error")

#define HIP_ERROR_CODE(name, code, text) name = code,
typedef enum { HIP_ERRORS(HIP_ERROR_CODE) } hip_status;

struct dim3 {
  u32 x, y, z;
};

struct pitched_pointer {
  void *pointer;
  size_t pitch, width, height;
};

struct extent3 {
  size_t x, y, z;
};

#define EXPORTED __attribute__((visibility("default")))

// Defines a call that takes the runtime's lock, evaluates `result` and records it as the thread's last error.
#define HIP_CALL(name, parameters, result) HIP_CALL_AS(name, #name, false, parameters, result)
// The same, with the twin that -fgpu-default-stream=per-thread calls.
#define HIP_STREAM_CALL(name, parameters, result)                                                                      \
  HIP_CALL(name, parameters, result) HIP_CALL_AS(name##_spt, #name, true, parameters, result)
#define HIP_CALL_AS(symbol, name, has_own_default_stream, parameters, result)                                          \
  EXPORTED hip_status symbol parameters {                                                                              \
    call_begin(name, has_own_default_stream);                                                                          \
    return call_end(result);                                                                                           \
  }

// Most calls give their answer through a pointer.
#define ANSWER(pointer, value) ((pointer) ? (*(pointer) = (value), hipSuccess) : hipErrorInvalidValue)

void call_begin(const char *name, bool has_own_default_stream);
hip_status call_end(hip_status status);

EXPORTED const char *hipGetErrorName(hip_status code);
EXPORTED const char *hipGetErrorString(hip_status code);

// Made from exports.txt: every name that the library exports. Those that no file defines go to call_is_lacking.
struct exported_call {
  const char *name;
  void (*function)(void);
};
extern const struct exported_call exported_calls[]; // ends in a null name
_Noreturn void call_is_lacking(const char *name);
