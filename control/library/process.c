// The library's process-wide calls: the log and the version.
#include "dataplane/base/log.h"

static weir_log *program_log;
static void *program_context;

static void forward_line(enum log_level level, const char *line) {
	static const enum weir_log_level levels[] = {
		[LOG_DETAIL] = WEIR_LOG_DETAIL,
		[LOG_NOTE] = WEIR_LOG_NOTE,
		[LOG_WARNING] = WEIR_LOG_WARNING,
	};
	program_log(program_context, levels[level], line);
}

void weir_set_log(weir_log *log, void *context) {
	program_log = log;
	program_context = context;
	log_set_sink(log != NULL ? forward_line : NULL);
}

const char *weir_version(void) {
	return WEIR_VERSION;
}
