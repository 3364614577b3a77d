// An all-to-all shuffle: equal lines come out of the same process, wherever they went in.
//   cc -O2 shuffle.c -o shuffle $(pkg-config --cflags --libs weir-transport)
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <weir-transport.h>

static int check(int result) {
	if (result < WEIR_IO_AGAIN)
		errx(1, "%s", weir_io_error());
	return result;
}

// Waits until any stream can get further, and prints what it has. Returns 1 if it has ended.
static int serve(struct weir_node *node) {
	struct weir_stream *stream;
	struct weir_message line;
	int result = check(weir_node_next(node, &stream, WEIR_FOREVER));
	if (!weir_stream_info(stream)->sending)
		while ((result = check(weir_stream_receive(stream, &line, 0))) == WEIR_IO_OK)
			if (fwrite(line.data, 1, line.size, stdout) < line.size || puts("") < 0)
				err(1, "stdout");
	if (result == WEIR_IO_END)
		weir_stream_close(stream);
	return result == WEIR_IO_END;
}

int main(int argc, char **argv) {
	int peers = argc - 2, ended = 0;
	if (peers < 1)
		errx(2, "usage: [SETTING=name=value] shuffle OWN_ADDRESS EVERY_ADDRESS...");
	struct weir_node *node;
	struct weir_stream *to[peers];
	check(weir_node_open(argv[1], (const char *[]){getenv("SETTING"), NULL}, &node));
	for (int i = 0; i < peers; i++)
		check(weir_stream_open(node, argv[2 + i], "lines", 5, &to[i]));

	char *line = NULL;
	for (size_t room = 0, size; (ssize_t)(size = getline(&line, &room, stdin)) > 0;) {
		uint32_t hash = 0;
		size -= line[size - 1] == '\n';
		for (size_t i = 0; i < size; i++)
			hash = (hash ^ (uint8_t)line[i]) * 16777619;
		// A process receives whenever it cannot send, so no two wait for each other.
		while (check(weir_stream_send(to[hash % peers], line, size, 0)) == WEIR_IO_AGAIN)
			ended += serve(node);
	}
	free(line);
	for (int i = 0; i < peers; i++)
		check(weir_stream_finish(to[i]));
	for (int i = 0; i < peers; i++)
		while (check(weir_stream_wait(to[i], WEIR_UNTIL_READ, 0)) == WEIR_IO_AGAIN)
			ended += serve(node);
	while (ended < peers)
		ended += serve(node);
	check(weir_node_close(node));
	return ferror(stdin) || fflush(stdout) != 0;
}
