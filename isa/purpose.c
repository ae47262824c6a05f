#include "isa/purpose.h"

void find_purposes(UNUSED struct block **blocks, UNUSED size_t count) {}
