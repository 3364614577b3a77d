#include "control/base/text.h"
#include "control/doctor/checks.h"
#include "dataplane/base/error.h"

#include <stdarg.h>

static json_t *format_text(const char *format, va_list arguments) WEIR_PRINTF(1, 0);
static json_t *format_text(const char *format, va_list arguments) {
	char text[2048];
	vsnprintf(text, sizeof(text), format, arguments);
	return json_from_text(text);
}

void checkup_add(
	struct checkup *checkup, enum check_status status, const char *check, const char *format,
	...) {
	static const char *const statuses[] = {"ok", "warning", "failure"};
	va_list arguments;
	va_start(arguments, format);
	json_array_append_new(
		checkup->checks,
		json_pack(
			"{ss ss so so sn}", "check", check, "status", statuses[status], "subject",
			json_from_text(checkup->subject), "detail", format_text(format, arguments),
			"fix"));
	va_end(arguments);
	checkup->failed |= status == CHECK_FAILURE;
}

void checkup_fix(struct checkup *checkup, const char *format, ...) {
	json_t *last = json_array_get(checkup->checks, json_array_size(checkup->checks) - 1);
	va_list arguments;
	va_start(arguments, format);
	json_object_set_new(last, "fix", format_text(format, arguments));
	va_end(arguments);
}

void checkup_add_error(
	struct checkup *checkup, enum check_status status, const char *check,
	const struct weir_error *error) {
	const char *text = error->text;
	const char *advice = strstr(text, ERROR_FIX);
	checkup_add(
		checkup, status, check, "%.*s",
		(int)(advice != NULL ? (size_t)(advice - text) : strlen(text)), text);
	if (advice != NULL)
		checkup_fix(checkup, "%s", advice + strlen(ERROR_FIX));
}
