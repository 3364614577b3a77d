// stream-loader LIBRARY PEER: loads the library at run time, as Python or a JVM would, and prints
// what a stream-echo at PEER returns. It does so twice, with a dlclose in between.
#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <weir-transport.h>

#define CALL(function, ...) ((__typeof__(&(function)))dlsym(library, #function))(__VA_ARGS__)

int main(int argc, char **argv) {
	for (int round = 0; round < 2 && argc == 3; round++) {
		void *library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
		struct weir_node *node = NULL;
		struct weir_stream *out = NULL, *in = NULL;
		struct weir_message message;
		if (library == NULL)
			errx(1, "%s", dlerror());
		if (CALL(weir_node_open, "127.0.0.1:0", NULL, &node) < 0 ||
		    CALL(weir_stream_open, node, argv[2], "", 0, &out) < 0 ||
		    CALL(weir_stream_send, out, "hello", 5, WEIR_FOREVER) < 0 ||
		    CALL(weir_node_accept, node, &in, WEIR_FOREVER) < 0 ||
		    CALL(weir_stream_receive, in, &message, WEIR_FOREVER) < 0)
			errx(1, "%s", CALL(weir_io_error, ));
		printf("%.*s\n", (int)message.size, (const char *)message.data);
		CALL(weir_node_close, node);
		dlclose(library);
	}
}
