// Runs a program and keeps watch over all the processes that it starts.
#pragma once

#include "support/error.h"

struct tree_request {
  char **words;
  int input; // its standard input
  bool output_to_error;
  const char *session;
};

struct tree_ending {
  int status;          // as waitpid gives it
  char survivors[256]; // the names of those that were still running a while after it, and were then killed
};

// From now on SIGINT, SIGTERM and SIGHUP go to the tree, and not to us.
void pass_signals_on(void);
bool tree_was_interrupted(void);

// If we are killed meanwhile, so is the tree.
bool run_tree(const struct tree_request *request, struct tree_ending *ending, struct error *error);
