// Sets up the C library's heap for a process that runs one launch. A program that loads our library keeps its own.
#pragma once

void put_heap_on_huge_pages(void);
