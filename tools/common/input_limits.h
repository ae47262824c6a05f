// The stated limits on what users give us: above anything real, and refused quickly. docs/reference.md lists them.
#pragma once

#define MAX_FILE_BYTES (16ULL << 30)
#define MAX_STREAM_BYTES (2ULL << 30) // from a pipe
#define MAX_TEXT_BYTES (4ULL << 30)   // JSON files and logs
#define MAX_LOG_BYTES (256ULL << 20)  // kept from a run on hardware
#define MAX_SOURCE_BYTES (64ULL << 20)
#define MAX_BUFFER_BYTES (64ULL << 30)
#define MAX_LAUNCH_BUFFERS (1U << 20)
#define MAX_LDS_BYTES (1U << 20)
#define MAX_STACK_BYTES (1U << 20)
#define MAX_THREADS 1024
#define MAX_REPEATS 1000000
#define MAX_RANK 32
