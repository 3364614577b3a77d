#include "control/job/job_memory.h"

#include "dataplane/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct job_memory {
	struct job_memory *next;
	max_align_t data[];
};

void *memory_alloc(struct job_memory **memory, size_t size, struct weir_error *error) {
	struct job_memory *block = calloc_or_fail(sizeof(*block) + size, error);
	if (block == NULL)
		return NULL;
	block->next = *memory;
	*memory = block;
	return block->data;
}

char *memory_print(struct job_memory **memory, struct weir_error *error, const char *format, ...) {
	va_list arguments;
	va_start(arguments, format);
	size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
	va_end(arguments);
	char *text = memory_alloc(memory, size, error);
	if (text == NULL)
		return NULL;
	va_start(arguments, format);
	vsnprintf(text, size, format, arguments);
	va_end(arguments);
	return text;
}

void memory_free(struct job_memory *memory) {
	while (memory != NULL) {
		struct job_memory *next = memory->next;
		free(memory);
		memory = next;
	}
}
