// Allocations that live as long as a job and are freed together.
#pragma once

#include <weir.h>

struct job_memory;

// Both add to the chain at *memory, which starts as NULL. New bytes are zero.
void *memory_alloc(struct job_memory **memory, size_t size, struct weir_error *error);
char *memory_print(struct job_memory **memory, struct weir_error *error, const char *format, ...)
	WEIR_PRINTF(3, 4);
void memory_free(struct job_memory *memory);
