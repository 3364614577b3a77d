#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <weir.h>

// The overrides of the built-in options that may hold a password.
static bool is_secret(const char *word) {
	if (strncmp(word, "-D", 2) == 0)
		word += 2;
	return fnmatch("security.key=*", word, 0) == 0 || fnmatch("stages.*.url=*", word, 0) == 0 ||
		fnmatch("stages.*.properties*=*", word, 0) == 0;
}

// Any user can read a process's arguments, as `ps` does. So those that may hold a password are
// moved to the heap for the life of the process, and their values are overwritten.
static void hide_secrets(char **argv) {
	for (; *argv != NULL; argv++) {
		char *copy = is_secret(*argv) ? strdup(*argv) : NULL;
		if (copy == NULL)
			continue;
		char *value = strchr(*argv, '=') + 1;
		memset(value, 'x', strlen(value));
		*argv = copy;
	}
}

int main(int argc, char **argv) {
	hide_secrets(argv);
	return weir_main(argc, argv, NULL);
}
