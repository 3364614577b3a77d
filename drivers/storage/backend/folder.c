#include "dataplane/base/error.h"
#include "drivers/storage/backend/backend.h"

#include "drivers/os/files.h"
#include "drivers/os/permissions.h"
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

struct path {
	char text[PATH_MAX];
};

struct folder_upload {
	int fd;
	struct path path;
};

static struct path path_of(const struct storage *storage, const char *name) {
	struct path path;
	snprintf(path.text, sizeof(path.text), "%s/%s", storage->location, name);
	return path;
}

static int make_folders_of(const struct storage *storage, const char *name) {
	struct path path = path_of(storage, name);
	if (make_private_folder(storage->location) < 0)
		return -1;
	return make_private_folder(dirname(path.text));
}

static struct upload *create(struct storage *storage, const char *name, struct weir_error *error) {
	struct folder_upload *upload = calloc_or_fail(sizeof(*upload), error);
	if (upload == NULL)
		return NULL;
	upload->path = path_of(storage, name);
	upload->fd = create_private_file(upload->path.text);
	if (upload->fd < 0 && errno == ENOENT && make_folders_of(storage, name) == 0)
		upload->fd = create_private_file(upload->path.text);
	if (upload->fd >= 0)
		return (struct upload *)upload;
	file_fail(error, "create", upload->path.text);
	free(upload);
	return NULL;
}

static int append(struct upload *handle, struct weir_bytes bytes, struct weir_error *error) {
	struct folder_upload *upload = (struct folder_upload *)handle;
	return write_all(upload->fd, bytes) < 0 ? file_fail(error, "write", upload->path.text) : 0;
}

static void abandon(struct upload *handle) {
	struct folder_upload *upload = (struct folder_upload *)handle;
	close(upload->fd);
	unlink(upload->path.text);
	free(upload);
}

static int finish(struct upload *handle, struct weir_error *error) {
	struct folder_upload *upload = (struct folder_upload *)handle;
	if (fdatasync(upload->fd) < 0 || sync_entry(upload->path.text) < 0) {
		file_fail(error, "sync", upload->path.text);
		abandon(handle);
		return -1;
	}
	close(upload->fd);
	free(upload);
	return 0;
}

// The content goes to a temporary file first, so the name never shows a partial file.
static int
claim(struct storage *storage, const char *name, struct weir_bytes bytes,
      struct weir_error *error) {
	uint64_t token = 0;
	if (getrandom(&token, sizeof(token), 0) < 0)
		return file_fail(error, "name a draft of", name);
	char temporary_name[STORAGE_NAME_MAX];
	snprintf(temporary_name, sizeof(temporary_name), "%s.%016" PRIx64, name, token);
	struct upload *handle = create(storage, temporary_name, error);
	if (handle == NULL)
		return -1;
	const struct folder_upload *temporary = (struct folder_upload *)handle;
	struct path path = path_of(storage, name);
	int result = append(handle, bytes, error);
	if (result == 0 && fdatasync(temporary->fd) < 0)
		result = file_fail(error, "sync", path.text);
	if (result == 0 && link(temporary->path.text, path.text) < 0) {
		result = errno == EEXIST ? STORAGE_TAKEN : -1;
		file_fail(error, "create", path.text);
	}
	abandon(handle);
	return result == 0 && sync_entry(path.text) < 0 ? file_fail(error, "sync", path.text)
							: result;
}

static int read_content(int fd, size_t left, struct buffer *into) {
	uint8_t *to = buffer_extend(into, left);
	if (to == NULL)
		return -1;
	for (ssize_t got = 1; left > 0 && got != 0; to += got, left -= got)
		if ((got = read(fd, to, left)) < 0)
			return -1;
	into->size -= left;
	return 0;
}

// Gives the file's size, and appends its content to `into` unless that is NULL. Unlike stat, open
// makes NFS fetch the current attributes.
static int
examine(struct path path, uint64_t *size, struct buffer *into, struct weir_error *error) {
	struct stat status;
	int fd = open(path.text, O_RDONLY | O_CLOEXEC);
	int result = fd >= 0 ? fstat(fd, &status) : errno == ENOENT ? STORAGE_MISSING : -1;
	if (result == 0)
		*size = status.st_size;
	if (result == 0 && into != NULL)
		result = read_content(fd, *size, into);
	if (result != 0)
		file_fail(error, "read", path.text);
	if (fd >= 0)
		close(fd);
	return result;
}

static int read_file(
	struct storage *storage, const char *name, struct buffer *into, struct weir_error *error) {
	return examine(path_of(storage, name), &(uint64_t){0}, into, error);
}

static int
list(struct storage *storage, const char *folder, const char *after, storage_visitor *visit,
     void *context, struct weir_error *error) {
	(void)after;
	struct path path = path_of(storage, folder);
	DIR *entries = opendir(path.text);
	if (entries == NULL)
		return errno == ENOENT ? 0 : file_fail(error, "list", path.text);
	const struct dirent *entry = NULL;
	while ((errno = 0, entry = readdir(entries)) != NULL) {
		char name[STORAGE_NAME_MAX];
		if (entry->d_name[0] != '.' &&
		    snprintf(name, sizeof(name), "%s/%s", folder, entry->d_name) < STORAGE_NAME_MAX)
			visit(context, name);
	}
	int result = errno != 0 ? file_fail(error, "list", path.text) : 0;
	closedir(entries);
	return result;
}

static void remove_file(struct storage *storage, const char *name) {
	unlink(path_of(storage, name).text);
}

static void free_storage(struct storage *storage) {
	free(storage);
}

// NFS remembers for up to a minute that a name did not exist, even if another host has created it
// since. mkdir always asks the server, and corrects that memory.
static void revalidate_folders(struct path path) {
	for (char *slash = path.text; (slash = strchr(slash + 1, '/')) != NULL; *slash = '/') {
		*slash = '\0';
		if (access(path.text, F_OK) < 0 && mkdir(path.text, S_IRWXU) == 0) {
			rmdir(path.text); // it really did not exist
			return;
		}
	}
}

static int
file_size(struct storage *storage, const char *name, uint64_t *size, struct weir_error *error) {
	revalidate_folders(path_of(storage, name));
	return examine(path_of(storage, name), size, NULL, error);
}

static int protect(struct storage *storage, struct weir_error *error) {
	char copy[PATH_MAX];
	if (access(storage->location, F_OK) == 0)
		return make_tree_private(storage->location, error);
	if (make_private_folder(parent_of(storage->location, copy)) < 0 ||
	    make_private_folder(storage->location) < 0)
		return file_fail(error, "create", storage->location);
	return 0;
}

static const struct storage_ops folder_ops = {create,       append,    finish, abandon,
                                              claim,        read_file, list,   remove_file,
                                              free_storage, file_size, protect};

struct storage *folder_storage_new(const char *path, struct weir_error *error) {
	size_t size = strlen(path) + 1;
	if (size + STORAGE_NAME_MAX > PATH_MAX) {
		weir_reject(error, "the path %.200s... is too long", path);
		return NULL;
	}
	struct storage *storage = calloc_or_fail(sizeof(*storage) + size, error);
	if (storage != NULL)
		*storage = (struct storage){&folder_ops, memcpy(storage + 1, path, size)};
	return storage;
}
