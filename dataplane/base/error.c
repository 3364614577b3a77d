#include "dataplane/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int weir_fail(struct weir_error *error, const char *format, ...) {
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(error->text, sizeof(error->text), format, arguments);
	va_end(arguments);
	error->fault = WEIR_FAILED;
	return -1;
}

int weir_reject(struct weir_error *error, const char *format, ...) {
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(error->text, sizeof(error->text), format, arguments);
	va_end(arguments);
	error->fault = WEIR_REJECTED;
	return -1;
}

int error_prefix(struct weir_error *error, const char *format, ...) {
	const struct weir_error cause = *error;
	char prefix[sizeof(error->text)];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(prefix, sizeof(prefix), format, arguments);
	va_end(arguments);
	weir_fail(error, "%s: %s", prefix, cause.text);
	error->fault = cause.fault;
	return -1;
}

int error_no_memory(struct weir_error *error) {
	return weir_fail(error, "out of memory");
}

void *calloc_or_fail(size_t size, struct weir_error *error) {
	void *memory = calloc(1, size);
	if (memory == NULL)
		error_no_memory(error);
	return memory;
}
