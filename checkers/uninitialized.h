// Uses of LDS, scratch and global memory that nothing has written.
#pragma once

#include "checkers/checker.h"

extern const struct checker uninitialized_checker;
