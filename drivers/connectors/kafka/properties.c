#include "drivers/connectors/kafka/properties.h"

#include "dataplane/base/error.h"
#include "dataplane/base/units.h"
#include "dataplane/format/text.h"
#include "dataplane/graph/stage.h"
#include "drivers/os/permissions.h"

#include <string.h>

#define FILE_SIZE_MAX (64 * KIB)

// Users may not set these properties, because exactly-once delivery depends on them.
static bool is_reserved(const char *name) {
	static const char *const reserved[] = {
		"auto.commit.enable", "auto.offset.reset",    "bootstrap.servers",
		"enable.auto.commit", "enable.idempotence",   "enable.partition.eof",
		"group.id",           "metadata.broker.list", "transactional.id"};
	if (strncmp(name, "topic.", 6) == 0)
		name += 6;
	for (size_t i = 0; i < COUNT_OF(reserved); i++)
		if (strcmp(name, reserved[i]) == 0)
			return true;
	return false;
}

static bool looks_secret(const char *name) {
	return strstr(name, "password") || strstr(name, "secret") || strstr(name, "key.") ||
		strstr(name, ".config");
}

static int
set(rd_kafka_conf_t *conf, struct weir_pair pair, bool secret, struct weir_error *error) {
	char cause[512];
	rd_kafka_conf_res_t result =
		rd_kafka_conf_set(conf, pair.name, pair.value, cause, sizeof(cause));
	if (result == RD_KAFKA_CONF_OK)
		return 0;
	// The library quotes the values that it refuses.
	bool hide = secret && strstr(cause, pair.value) != NULL;
	return weir_reject(
		error, "property %s: %s", pair.name,
		hide ? "this librdkafka does not take it" : cause);
}

static int
set_users(rd_kafka_conf_t *conf, struct weir_pair pair, bool secret, struct weir_error *error) {
	if (is_reserved(pair.name))
		return weir_reject(
			error, "weir looks after the property %s itself; leave it out", pair.name);
	return set(conf, pair, secret, error);
}

int properties_set(
	rd_kafka_conf_t *conf, const struct weir_pair *pairs, const struct weir_stage *stage,
	struct weir_error *error) {
	for (; pairs != NULL && pairs->name != NULL; pairs++)
		if (set(conf, *pairs, false, error) < 0)
			return stage_blame_option(stage, NULL, error);
	return 0;
}

// Errors never quote a value or a malformed line, as either may be a password.
static int set_line(rd_kafka_conf_t *conf, char *line, struct weir_error *error) {
	const char *name = text_strip(strsep(&line, "="));
	if (name[0] == '#' || (name[0] == '\0' && line == NULL))
		return 0;
	if (line == NULL || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789._")] != '\0')
		return weir_reject(error, "expected NAME=VALUE");
	return set_users(conf, (struct weir_pair){name, text_strip(line)}, true, error);
}

static int
set_from_file(rd_kafka_conf_t *conf, const struct weir_stage *stage, struct weir_error *error) {
	const char *path = weir_option_text(stage, "properties-file");
	if (path == NULL)
		return 0;
	char text[FILE_SIZE_MAX + 2] = "";
	ssize_t size = secret_file_read("properties file", path, text, FILE_SIZE_MAX + 1, error);
	int result = size < 0 ? -1 : 0;
	if (size > (ssize_t)FILE_SIZE_MAX || size > (ssize_t)strlen(text))
		result = weir_reject(error, "%s is not a text file of at most 64 KiB", path);
	char *rest = text + (strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
	for (int number = 1; result == 0 && rest != NULL; number++)
		if (set_line(conf, strsep(&rest, "\n"), error) < 0)
			result = error_prefix(error, "%s:%d", path, number);
	explicit_bzero(text, sizeof(text));
	return result < 0 ? stage_blame_option(stage, "properties-file", error) : 0;
}

int properties_set_users(
	rd_kafka_conf_t *conf, const struct weir_stage *stage, bool with_file,
	struct weir_error *error) {
	if (with_file && set_from_file(conf, stage, error) < 0)
		return -1;
	for (const struct weir_pair *pair = weir_option_pairs(stage, "properties");
	     pair->name != NULL; pair++)
		if (set_users(conf, *pair, looks_secret(pair->name), error) < 0)
			return stage_blame_option(stage, "properties", error);
	return 0;
}

int properties_check(const struct weir_stage *stage, bool with_file, struct weir_error *error) {
	rd_kafka_conf_t *conf = rd_kafka_conf_new();
	int result = properties_set_users(conf, stage, with_file, error);
	rd_kafka_conf_destroy(conf);
	return result;
}
