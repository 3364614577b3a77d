// Checks of the data plane's own bookkeeping. A broken invariant is a bug that could lose or repeat
// data, so the process aborts, and the job recovers from its last checkpoint.
//
// Never use one on bytes from a peer or a file: check those first, and drop or refuse them.
#pragma once

// Unlike assert, it stays in a build with NDEBUG.
#define INVARIANT(condition) \
	(__builtin_expect(!!(condition), 1) ? (void)0 \
	                                    : invariant_failed(#condition, __FILE__, __LINE__))

_Noreturn void invariant_failed(const char *condition, const char *file, int line)
	__attribute__((cold));
