// The environment in which a program, and every process that it starts, finds our HIP library and Triton driver.
#pragma once

#include "support/error.h"

bool set_program_environment(struct error *error);
