// The project's one error convention is weir.h's: return -1 or NULL and fill in a weir_error.
#pragma once

#include <weir.h>

// In an error's text, comes before a shell command that mends the fault.
#define ERROR_FIX "; to fix: "

// Puts "<text>: " before the error's message and keeps its fault. Returns -1.
int error_prefix(struct weir_error *error, const char *format, ...) WEIR_PRINTF(2, 3);
int error_no_memory(struct weir_error *error);

// Returns zeroed memory, or NULL with the error filled in.
void *calloc_or_fail(size_t size, struct weir_error *error);
