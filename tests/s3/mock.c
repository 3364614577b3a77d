#include "tests/s3/mock.h"

#include "dataplane/base/units.h"

#include <arpa/inet.h>
#include <criterion/criterion.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define MARK "x-amz-meta-weir-mark: "

struct mock mock;
static struct mock_step steps[MOCK_STEPS_MAX]; // a copy, as the server outlives the test
static int listener;
static char mark[128];

// False when the client has closed the connection.
static bool read_request(FILE *in, char *head, size_t room) {
	size_t size = 0;
	char line[1024] = "";
	head[0] = '\0';
	while (strcmp(line, "\r\n") != 0) {
		if (fgets(line, sizeof(line), in) == NULL)
			return false;
		snprintf(head + strlen(head), room - strlen(head), "%s", line);
		if (strncmp(line, "Content-Length:", 15) == 0)
			size = strtoul(line + 15, NULL, 10);
		if (strncmp(line, MARK, strlen(MARK)) == 0)
			snprintf(mark, sizeof(mark), "%.100s", line);
	}
	if (strstr(head, "100-continue") != NULL)
		dprintf(fileno(in), "HTTP/1.1 100 Continue\r\n\r\n");
	for (size_t got = 1; size > 0 && got > 0; size -= got)
		got = fread(line, 1, min_u64(size, sizeof(line)), in);
	return true;
}

// Whether the connection stays open.
static bool answer(FILE *in) {
	const struct mock_step *step = &steps[mock.steps_done];
	if (!read_request(in, mock.heads[mock.steps_done], sizeof(mock.heads[0])))
		return false;
	mock.steps_done++;
	if (step->request == NULL || step->status == MOCK_HANG_UP)
		return false;
	const char *body = step->body != NULL ? step->body : "";
	bool cut = step->status == MOCK_CUT_SHORT;
	dprintf(fileno(in), "HTTP/1.1 %d X\r\nContent-Length: %zu\r\n%s%s\r\n%s",
	        cut ? 200 : step->status, strlen(body) + cut,
	        step->header != NULL ? step->header : "", step->returns_mark ? mark : "", body);
	return !cut;
}

static void *serve(void *unused) {
	while (mock.steps_done == 0 || steps[mock.steps_done - 1].request != NULL) {
		FILE *in = fdopen(accept(listener, NULL, NULL), "r");
		mock.connections++;
		while (answer(in))
			;
		fclose(in);
	}
	close(listener);
	return unused;
}

struct storage *mock_start(const struct mock_step *script) {
	struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	socklen_t size = sizeof(address);
	pthread_t thread;
	for (int i = 0; script[i].request != NULL; i++)
		steps[i] = script[i];
	signal(SIGPIPE, SIG_IGN);
	listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	cr_assert(
		bind(listener, (struct sockaddr *)&address, size) == 0 &&
		listen(listener, 4) == 0 &&
		getsockname(listener, (struct sockaddr *)&address, &size) == 0 &&
		pthread_create(&thread, NULL, serve, NULL) == 0 && pthread_detach(thread) == 0);
	char url[64];
	snprintf(url, sizeof(url), "http://127.0.0.1:%u/", ntohs(address.sin_port));
	setenv("AWS_ENDPOINT_URL_S3", url, 1);
	setenv("AWS_ACCESS_KEY_ID", "mock", 1);
	setenv("AWS_SECRET_ACCESS_KEY", MOCK_SECRET, 1);
	setenv("AWS_SESSION_TOKEN", MOCK_TOKEN, 1);
	setenv("AWS_REGION", "eu-west-1", 1);
	setenv("no_proxy", "*", 1);
	struct weir_error error;
	struct storage *storage = storage_open("s3://bucket/job", &error);
	cr_assert(storage != NULL, "%s", error.text);
	return storage;
}

const char *mock_head(int step) {
	cr_assert(step < mock.steps_done, "request %d has not come", step);
	return mock.heads[step];
}

void mock_verify(struct storage *storage) {
	int count = 0;
	for (; steps[count].request != NULL; count++)
		cr_assert(
			strncmp(mock_head(count), steps[count].request,
		                strlen(steps[count].request)) == 0,
			"request %d should start with %s:\n%s", count, steps[count].request,
			mock_head(count));
	cr_assert_eq(mock.steps_done, count);
	storage->ops->free(storage);
}
