// What `consan-emu -- PROGRAM` shares with the HIP library in each of the program's processes: a temporary folder.
//
//   settings.json   the command's options, its seed and its working folder
//   N.state         claimed, and locked, by the Nth process to use HIP, for as long as it lives
//   N.json          that process's report so far, replaced as it grows
//   foreign         the names of the programs that loaded another GPU runtime, one a line
//   N.error          why it could not go on, if the cause is bad usage or input
#pragma once

#include "support/base.h"

#define SESSION_VARIABLE "CONSAN_EMU_SESSION"
#define LIBRARY_FOLDER_VARIABLE "CONSAN_EMU_LIBRARY_FOLDER"
#define SESSION_FORMAT "consan-emu-session"
enum { SESSION_VERSION = 1 };

// N.state is mapped, so it is right however the process dies.
struct process_state {
  char name[32];

  u8 has_unreported_launch;
  u8 was_ended_by_us;     // so the exit status is not the program's own
  u8 has_selected_launch; // of a kernel that --kernel matches
};
