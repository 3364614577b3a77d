// Loads the library that its first argument names at run time, as Python or a JVM would, and runs
// the command line in it.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
	void *library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
	if (library == NULL) {
		fprintf(stderr, "%s\n", dlerror());
		return 1;
	}
	int (*weir_main)(int, char *const *, const void *) = dlsym(library, "weir_main");
	return weir_main(argc - 1, argv + 1, NULL);
}
