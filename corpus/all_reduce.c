// Each device has one workgroup and one row, and all end with the sum of the rows.
#include "corpus.h"

// Each stages its row, and reads all the others'. It clears its own once all have read it.
WORKLOAD one_shot(GLOBAL int *sums, GLOBAL const int *rows, GLOBAL int *staged, GLOBAL int *arrived, int rank,
                  int ranks) {
  int sum = 0;
  staged[rank * BLOCK + TID] = rows[rank * BLOCK + TID];
  ROLLED for (int step = 1; step <= 2; step++) {
    sync();
    if (TID < ranks) meet_device(&arrived[TID * ranks + rank], &arrived[rank * ranks + TID], step);
    sync();
    ROLLED for (int peer = 0; peer < ranks && step == 1; peer++) sum += staged[peer * BLOCK + TID];
  }
  staged[rank * BLOCK + TID] = 0;
  sums[rank * BLOCK + TID] = sum;
}

// Each row goes round the ring, through a mailbox for each step.
WORKLOAD ring(GLOBAL int *sums, GLOBAL const int *rows, GLOBAL int *mail, GLOBAL int *arrived, int rank, int ranks) {
  int next = rank + 1 < ranks ? rank + 1 : 0, row = rows[rank * BLOCK + TID], sum = row;
  ROLLED for (int step = 1; step < ranks; step++) {
    mail[(step * ranks + next) * BLOCK + TID] = row;
    sync();
    if (TID == 0) meet_device(&arrived[next], &arrived[rank], step);
    sync();
    sum += row = mail[(step * ranks + rank) * BLOCK + TID];
  }
  sums[rank * BLOCK + TID] = sum;
}
