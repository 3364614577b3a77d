#include "tests/files/files.h"

TestSuite(file_formats, .init = scratch_enter, .fini = scratch_leave);

#define SCRIPT(name) FILES_SCRIPT(file_formats, "formats.sh", name)

SCRIPT(quoted_empty_fields_stay_quoted)
