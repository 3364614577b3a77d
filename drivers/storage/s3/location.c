#include "drivers/storage/s3/location.h"

#include "drivers/storage/s3/s3.h"

#include <stdio.h>
#include <string.h>

#define SCHEME "s3://"
#define NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._"

// Servers and proxies differ on whether "a/../b" is "b".
static bool is_dots(const char *part, size_t size) {
	return size <= 2 && strspn(part, ".") >= size;
}

// Doubled slashes count as one, as in a path.
static int parse_prefix(const char *path, struct s3_location *location, struct weir_error *error) {
	for (const char *at = path; *at != '\0'; at++)
		if ((uint8_t)*at < ' ' || *at == '?')
			return weir_reject(
				error, "an S3 prefix cannot hold ? or a control character");
	size_t used = 0;
	for (size_t size = 0; *(path += strspn(path, "/")) != '\0'; path += size) {
		size = strcspn(path, "/");
		if (is_dots(path, size))
			return weir_reject(error, "an S3 prefix cannot hold . or .. as a part");
		if (used + size + 1 >= sizeof(location->prefix))
			return weir_reject(
				error, "an S3 prefix is limited to %zu bytes",
				sizeof(location->prefix) - 2);
		used += sprintf(location->prefix + used, "%.*s/", (int)size, path);
	}
	return 0;
}

int s3_location_parse(const char *url, struct s3_location *location, struct weir_error *error) {
	*location = (struct s3_location){0};
	const char *bucket =
		strncasecmp(url, SCHEME, strlen(SCHEME)) == 0 ? url + strlen(SCHEME) : "";
	size_t size = strspn(bucket, NAME_BYTES);
	if (bucket[size] == ':' || bucket[size] == '@')
		return weir_reject(
			error,
			"write s3://BUCKET/PREFIX, with the server in AWS_ENDPOINT_URL and the "
			"keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
	if (is_dots(bucket, size) || size >= sizeof(location->bucket) ||
	    (bucket[size] != '/' && bucket[size] != '\0'))
		return weir_reject(
			error,
			"write s3://BUCKET/PREFIX, with a bucket's name of up to 255 letters, "
			"digits, dots and hyphens");
	memcpy(location->bucket, bucket, size);
	return parse_prefix(bucket + size, location, error);
}

int s3_check(const char *location, struct weir_error *error) {
	struct s3_location parts;
	return s3_location_parse(location, &parts, error);
}

struct s3_escaped s3_escape(const char *text, const char *keep) {
	struct s3_escaped escaped;
	char *to = escaped.text;
	for (size_t i = 0; i < S3_KEY_MAX && text[i] != '\0'; i++) {
		if (strchr(NAME_BYTES "~", text[i]) != NULL || strchr(keep, text[i]) != NULL)
			*to++ = text[i];
		else
			to += sprintf(to, "%%%02X", (uint8_t)text[i]);
	}
	*to = '\0';
	return escaped;
}
