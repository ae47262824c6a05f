// A trace is the checkers' event stream, stored. docs/engines.md describes the file; the records are below.
//
//   "CONSANTR", u32 version, then chunks: u32 size, u32 stored size, u32 CRC-32, a zstd frame
//
// A chunk's CRC covers its two sizes and its frame, and starts from that of the chunk before, so chunks cannot change
// places. A chunk holds whole records. A record is a tag and some numbers, each in LEB128; signed ones are zigzagged.
#pragma once

#include "checkers/checker.h"

#define TRACE_MAGIC "CONSANTR"
enum { TRACE_VERSION = 2, TRACE_HEADER_BYTES = 12, CHUNK_BYTES = 1 << 20, LARGEST_CHUNK = 1 << 30 };

struct chunk_header {
  u32 size, stored_size, crc;
};

// Objects, programs and instructions are numbered in the order of their records, and each is defined before its use.
// A place is where one workgroup after another is resident.
enum record_kind {
  RECORD_SETTINGS = 1, // seed, TRACE_ bits
  RECORD_OBJECT,       // its bytes
  RECORD_PROGRAM,      // object, kernel, unlimited registers
  RECORD_INSN,         // program, address, guesses << GUESSES_AT, dead dwords
  RECORD_WORK,         // the fields of struct work
  RECORD_WORK_STATE,   // first group, WORK_ bits
  RECORD_MANY_STREAMS, // whether there are
  RECORD_ALLOCATE,     // address, bytes, writable from, TRACE_ bits, name
  RECORD_FREE,         // address
  RECORD_COPY,         // first group, round, allocation, a piece
  RECORD_CREATE_PLACE, // place, first group, index in the cluster
  RECORD_DESTROY_PLACE,
  RECORD_BEGIN_GROUP, // place, serial, round, waves
  RECORD_COMMITTED,   // place
  RECORD_WAVE,        // place, wave, round: the one that the next four are about
  RECORD_ACCESS,   // an event (instruction, progress), then the fields of struct access; the fifth is its stale lanes
  RECORD_CACHE,    // an event
  RECORD_BARRIER,  // an event, stage, barrier, the leader's place
  RECORD_WAVE_END, // an event
  RECORD_PIECE,    // which global access of this round, a piece
  RECORD_ROUND_END,
  RECORD_DISPATCH, // struct traced_dispatch
  RECORD_END,      // how the run ended
  RECORD_DISMISS,  // first group, a pair of instructions whose race has been shown to be harmless in that launch
  RECORD_GPU,      // of the work just before, on a machine that has several

};

enum { WORK_HAS_COMPANY = 2, WORK_FORGOTTEN = 4 };
enum { TRACE_SAME_VALUE_RACES = 1, TRACE_CONSAN_LIMITS = 2, TRACE_STALE_LOADS = 4 };
enum { GUESSES_AT = 10, RECORDED_GUESSES = 7 };
enum { TRACE_HOST_VISIBLE = 1, TRACE_UNCHECKED = 2, TRACE_UNINITIALIZED = 4, TRACE_FINE_GRAINED = 8 };
enum { TRACE_RESULT = 1, TRACE_DATA = 2, TRACE_SECOND = 4 };
// Of a piece, a checker needs only which bytes change.
enum { CHANGE_READ, CHANGE_ALL, CHANGE_SOME };

struct traced_dispatch {
  const struct program *program;
  u32 grid[3], block[3];
  u64 launches, instructions;
};

// The code that a trace speaks of. A recorder lends its own to the replayer that it feeds.
struct traced_code {
  VEC(struct program *) programs;
  VEC(const struct insn *) insns;
};

static inline u64 zigzag(i64 number) { return (u64)number << 1 ^ (u64)(number >> 63); }
static inline i64 unzigzag(u64 number) { return (i64)(number >> 1 ^ -(number & 1)); }
static inline u32 access_dwords(const struct access *access) { return (u32)divide_up(access->bytes, 4); }

u32 chunk_crc(u32 earlier, const struct chunk_header *header, const void *frame);
