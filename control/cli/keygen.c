#include "control/cli/commands.h"
#include "control/job/key_file.h"
#include "dataplane/base/log.h"

static int keygen(const struct arguments *arguments, struct weir_error *error) {
	const char *path = arguments->operands[0];
	if (key_file_create(path, error) < 0)
		return -1;
	log_line(
		LOG_NOTE, "wrote %s; copy it to every node and name it in security.key-file", path);
	return 0;
}

const struct command keygen_command = {
	.name = "keygen",
	.usage = "FILE",
	.help = "Write a new key for security.key-file",
	.run = keygen,
};
