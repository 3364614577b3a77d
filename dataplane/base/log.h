// Messages for people. The library never prints: it hands each line to the installed sink.
// Workers do not log.
#pragma once

#include <weir.h>

enum log_level { LOG_DETAIL, LOG_NOTE, LOG_WARNING };

// Called from any thread. The line has no newline and may hold users' text, unescaped.
typedef void log_sink(enum log_level level, const char *line);

void log_set_sink(log_sink *sink);
void log_line(enum log_level level, const char *format, ...) WEIR_PRINTF(2, 3);
