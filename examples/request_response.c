// Request and response over a pair of streams: the server answers each line in upper case. One
// thread serves any number of clients, and a client that stalls or dies holds up no other.
//
//   cc -O2 request_response.c -o request-response $(pkg-config --cflags --libs weir-transport)
//   ./request-response 127.0.0.1:7400 &
//   echo hello | ./request-response 127.0.0.1:0 127.0.0.1:7400
//
// Between hosts, put SETTING=security.key-file=cluster.key in the environment of both.
#include <ctype.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <weir-transport.h>

#define PATIENCE INT64_C(100000000) // nanoseconds

static int check(int result) {
	if (result < WEIR_IO_AGAIN)
		errx(1, "%s", weir_io_error());
	return result;
}

struct client {
	struct weir_stream *requests;
	struct weir_stream *responses;
	struct weir_message request; // stays valid until the next one is received
	bool unanswered;
};

// Writes the response straight into the outgoing packet.
static int respond(struct client *client) {
	const unsigned char *request = client->request.data;
	void *room;
	const int result = weir_stream_reserve(client->responses, client->request.size, &room, 0);
	if (result != WEIR_IO_OK)
		return result;
	for (size_t i = 0; i < client->request.size; i++)
		((unsigned char *)room)[i] = toupper(request[i]);
	return weir_stream_commit(client->responses, client->request.size);
}

// Answers requests until one of the client's streams has to wait, ends or fails.
static int answer(struct client *client) {
	for (;;) {
		int result = WEIR_IO_OK;
		if (!client->unanswered)
			result = weir_stream_receive(client->requests, &client->request, 0);
		client->unanswered = result == WEIR_IO_OK;
		if (result != WEIR_IO_OK || (result = respond(client)) != WEIR_IO_OK)
			return result;
		client->unanswered = false;
	}
}

static void serve(struct weir_node *node, struct weir_stream *stream) {
	struct weir_stream_info *info = weir_stream_info(stream);
	struct client *client = info->data;
	int result = WEIR_IO_OK;
	if (client == NULL) {
		if ((info->data = client = calloc(1, sizeof(*client))) == NULL)
			err(1, "a new client");
		client->requests = stream;
		result = weir_stream_open(node, info->peer, "responses", 9, &client->responses);
		if (result == WEIR_IO_OK)
			weir_stream_info(client->responses)->data = client;
	}
	if (result == WEIR_IO_OK && (result = answer(client)) == WEIR_IO_AGAIN)
		return;
	if (result == WEIR_IO_END)
		result = weir_stream_finish(client->responses);
	if (result < 0)
		warnx("%s", weir_io_error());
	weir_stream_close(client->requests);
	weir_stream_close(client->responses);
	free(client);
}

static void ask(struct weir_node *node, const char *server) {
	struct weir_stream *requests, *responses;
	check(weir_stream_open(node, server, "requests", 8, &requests));
	// If the server is absent or has another key, only our own stream can say so.
	while (check(weir_node_accept(node, &responses, PATIENCE)) == WEIR_IO_AGAIN)
		check(weir_stream_flush(requests));

	char *line = NULL;
	size_t room = 0;
	for (ssize_t size; (size = getline(&line, &room, stdin)) > 0;) {
		struct weir_message response;
		check(weir_stream_send(requests, line, size, WEIR_FOREVER));
		if (check(weir_stream_receive(responses, &response, WEIR_FOREVER)) != WEIR_IO_OK)
			errx(1, "the server has not answered");
		if (fwrite(response.data, 1, response.size, stdout) < response.size ||
		    fflush(stdout) != 0)
			err(1, "stdout");
	}
	free(line);
	check(weir_stream_finish(requests));
	// Closing the node before the server has finished would look like a failure to it.
	check(weir_stream_receive(responses, &(struct weir_message){0}, WEIR_FOREVER));
}

int main(int argc, char **argv) {
	if (argc != 2 && argc != 3)
		errx(2, "usage: [SETTING=name=value] request-response OWN_ADDRESS [SERVER]");
	struct weir_node *node;
	check(weir_node_open(argv[1], (const char *[]){getenv("SETTING"), NULL}, &node));
	if (argc == 3) {
		ask(node, argv[2]);
		return check(weir_node_close(node));
	}
	for (struct weir_stream *stream;;) {
		check(weir_node_next(node, &stream, WEIR_FOREVER));
		serve(node, stream);
	}
}
