// Criterion maps its arena at a fixed address that it draws with rand_r, and nearly all of its
// range is ThreadSanitizer's own. So its draws, and nobody else's, are kept to the part that is
// not.
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define ARENA_BASE 0x200000000000
#define ARENA_STEP (1 << 24)
// The start of the range that is left to executables, below where the kernel loads them.
#define FREE_START 0x550000000000
#define FREE_STEPS 0x4000

int rand_r(unsigned *seed) {
	int (*real)(unsigned *) = dlsym(RTLD_NEXT, "rand_r");
	Dl_info caller;
	if (dladdr(__builtin_return_address(0), &caller) == 0 ||
	    strstr(caller.dli_fname, "libcriterion") == NULL)
		return real(seed);
	return (int)((FREE_START - ARENA_BASE) / ARENA_STEP) + real(seed) % FREE_STEPS;
}
