// Leaks that LeakSanitizer would not see by itself. The linker puts these before the real calls.
#include "drivers/setup/pools.h"

#include <sanitizer/lsan_interface.h>

_Noreturn void real_exit(int status) __asm__("__real__exit");
_Noreturn void checked_exit(int status) __asm__("__wrap__exit");
uint32_t real_in_use(const struct pools *pools) __asm__("__real_pools_in_use");
uint32_t checked_in_use(const struct pools *pools) __asm__("__wrap_pools_in_use");

// The nodes that one command starts are forks, which end without running exit handlers.
void checked_exit(int status) {
	__lsan_do_leak_check();
	real_exit(status);
}

// The node's own warning goes to a log that few tests read.
uint32_t checked_in_use(const struct pools *pools) {
	const uint32_t count = real_in_use(pools);
	if (count > 0) {
		__sanitizer_report_error_summary("ERROR: mbufs did not come back to their pools");
		__sanitizer_print_stack_trace();
	}
	return count;
}
