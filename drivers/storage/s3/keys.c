#include "drivers/storage/s3/keys.h"

#include "dataplane/base/units.h"
#include "dataplane/format/text.h"
#include "drivers/storage/s3/account.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FIELD(name, member) \
	{ name, offsetof(struct s3_keys, member), sizeof(((struct s3_keys *)NULL)->member) }

// The environment variables. The credentials file uses the same names in lower case.
static const struct {
	const char *name;
	size_t offset;
	size_t capacity;
} fields[] = {
	FIELD("AWS_ACCESS_KEY_ID", access_key),
	FIELD("AWS_SECRET_ACCESS_KEY", secret_key),
	FIELD("AWS_SESSION_TOKEN", session_token),
};

static int
set_field(struct s3_keys *keys, size_t field, const char *text, struct weir_error *error) {
	if (s3_check_header_text(fields[field].name, text, error) < 0)
		return -1;
	size_t capacity = fields[field].capacity;
	if ((size_t)snprintf((char *)keys + fields[field].offset, capacity, "%s", text) >= capacity)
		return weir_reject(error, "%s is over %zu bytes", fields[field].name, capacity - 1);
	return 0;
}

static int
read_profile(FILE *file, const char *profile, struct s3_keys *keys, struct weir_error *error) {
	char line[2 * sizeof(keys->session_token)];
	bool inside = false;
	while (fgets(line, sizeof(line), file) != NULL) {
		char *rest = text_strip(line);
		if (*rest == '[') {
			rest++;
			inside = strcmp(text_strip(strsep(&rest, "]")), profile) == 0;
			continue;
		}
		const char *name = text_strip(strsep(&rest, "="));
		for (size_t i = 0; inside && rest != NULL && i < COUNT_OF(fields); i++)
			if (strcasecmp(name, fields[i].name) == 0 &&
			    set_field(keys, i, text_strip(rest), error) < 0)
				return -1;
	}
	return 0;
}

static bool is_whole(const struct s3_keys *keys) {
	return keys->access_key[0] != '\0' && keys->secret_key[0] != '\0';
}

static int read_file(const char *path, struct s3_keys *keys, struct weir_error *error) {
	const char *profile = getenv("AWS_PROFILE");
	if (profile == NULL || *profile == '\0')
		profile = "default";
	FILE *file = fopen(path, "re");
	if (file == NULL)
		return weir_reject(
			error, "cannot read %s (AWS_SHARED_CREDENTIALS_FILE): %s", path,
			strerror(errno));
	*keys = (struct s3_keys){0};
	int result = read_profile(file, profile, keys, error);
	fclose(file);
	if (result == 0 && !is_whole(keys))
		return weir_reject(
			error, "%s lacks aws_access_key_id or aws_secret_access_key under [%.100s]",
			path, profile);
	return result;
}

int s3_keys_read(struct s3_keys *keys, struct weir_error *error) {
	for (size_t i = 0; i < COUNT_OF(fields); i++) {
		const char *text = getenv(fields[i].name);
		if (set_field(keys, i, text != NULL ? text : "", error) < 0)
			return -1;
	}
	if (is_whole(keys))
		return 0;
	const char *path = getenv("AWS_SHARED_CREDENTIALS_FILE");
	if (path != NULL && *path != '\0')
		return read_file(path, keys, error);
	return weir_reject(
		error,
		"S3 needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY in the environment, or a "
		"file of keys at AWS_SHARED_CREDENTIALS_FILE");
}

bool s3_keys_show_in(const struct s3_keys *keys, const char *text) {
	return strstr(text, keys->secret_key) != NULL ||
		(keys->session_token[0] != '\0' && strstr(text, keys->session_token) != NULL);
}
