#include "dataplane/base/log.h"

#include <stdarg.h>
#include <stdio.h>

static log_sink *installed;

void log_set_sink(log_sink *sink) {
	installed = sink;
}

void log_line(enum log_level level, const char *format, ...) {
	if (installed == NULL)
		return;
	char line[2048];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	installed(level, line);
}
