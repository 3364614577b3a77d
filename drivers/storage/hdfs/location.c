#include "drivers/storage/hdfs/location.h"

#include "drivers/storage/backend/url_path.h"
#include "drivers/storage/hdfs/hdfs.h"

#include <stdlib.h>
#include <string.h>

#define HOST_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._"

// The size of the HOST:PORT with which the text starts, or 0.
static size_t address_size(const char *text) {
	size_t host = strspn(text, HOST_BYTES);
	if (*text == '[') {
		host = 1 + strspn(text + 1, "0123456789abcdefABCDEF:.");
		host = text[host] == ']' ? host + 1 : 0;
	}
	if (host == 0 || host > 255 || text[host] != ':')
		return 0;
	size_t digits = strspn(text + host + 1, "0123456789");
	unsigned long port = digits > 0 && digits <= 5 ? strtoul(text + host + 1, NULL, 10) : 0;
	return port > 0 && port <= UINT16_MAX ? host + 1 + digits : 0;
}

int hdfs_location_parse(const char *url, struct hdfs_location *location, struct weir_error *error) {
	*location = (struct hdfs_location){.secure = strncasecmp(url, "s", 1) == 0};
	const char *rest = strchr(url, ':');
	rest = strncmp(rest, "://", 3) == 0 ? rest + 3 : "";
	for (;; rest++) {
		size_t size = address_size(rest);
		if (size == 0 || strchr(",/", rest[size]) == NULL)
			return weir_reject(
				error,
				"write webhdfs://HOST:PORT/PATH, with the NameNode's HTTP port "
				"(9870 by "
				"default), and the user in HADOOP_USER_NAME");
		if (location->namenode_count == HDFS_NAMENODES_MAX)
			return weir_reject(error, "list %d NameNodes at most", HDFS_NAMENODES_MAX);
		memcpy(location->namenodes[location->namenode_count++], rest, size);
		if (*(rest += size) != ',')
			break;
	}
	// WebHDFS's CONCAT takes a comma for the end of a path.
	if (strpbrk(rest, ":,") != NULL)
		return weir_reject(error, "an HDFS path cannot hold a colon or a comma");
	return url_path_parse(
		"an HDFS path", rest, location->prefix, sizeof(location->prefix), error);
}

int hdfs_check(const char *location, struct weir_error *error) {
	struct hdfs_location parts;
	return hdfs_location_parse(location, &parts, error);
}
