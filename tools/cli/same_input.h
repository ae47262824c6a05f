// Gives each of several runs the same standard input.
#pragma once

#include <stdio.h>
#include <sys/types.h>

struct same_input {
  off_t start; // in a file
  FILE *spool; // what a pipe has given so far, or NULL
  pid_t feeder;
  int file; // for the run
};

void same_input_open(struct same_input *input);
int same_input_begin(struct same_input *input); // the descriptor for the next run
void same_input_end(struct same_input *input);
void same_input_close(struct same_input *input);
