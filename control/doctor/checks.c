#include "control/doctor/checks.h"

#include <stdarg.h>

void check_add(
	struct doctor *doctor, enum check_status status, const char *check, const char *format,
	...) {
	static const char *const statuses[] = {"ok", "warning", "failure"};
	char detail[2048];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(detail, sizeof(detail), format, arguments);
	va_end(arguments);
	char *fix = strstr(detail, ERROR_FIX);
	if (fix != NULL) {
		*fix = '\0';
		fix += strlen(ERROR_FIX);
	}
	json_array_append_new(
		doctor->checks,
		json_pack(
			"{ss ss so so so}", "check", check, "status", statuses[status], "subject",
			json_from_text(doctor->subject), "detail", json_from_text(detail), "fix",
			json_from_text(fix)));
	doctor->failed |= status == CHECK_FAILURE;
}
