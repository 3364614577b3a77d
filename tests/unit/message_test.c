#include "control/cluster/message.h"

#include <criterion/criterion.h>

static struct weir_stage stage = {.info = {.name = "count", .parallelism = 2}};
static const struct job job = {.stages = &stage, .stage_count = 1};
static struct weir_error error;

static int decode(const char *text, uint32_t from, uint32_t to, struct message *message) {
	return message_decode(
		(struct weir_bytes){text, strlen(text)}, &job, from, to, message, &error);
}

Test(message, an_ack_survives_encoding) {
	const struct message sent = {
		REPORT_ACK, 7,
		.stats = {{&stage, 1}, .snapshot = {.sync = 1234000, .state_bytes = 1ULL << 40}},
		.saved = json_pack("{sb}", "overtook", true)};
	struct message got = {0};
	char *text = message_encode(&sent);
	cr_assert_eq(decode(text, 1, 0, &got), 0, "%s", error.text);
	cr_assert(got.type == REPORT_ACK && got.checkpoint == 7);
	cr_assert(got.stats.task.stage == &stage && got.stats.task.index == 1);
	cr_assert_eq(got.stats.snapshot.sync, sent.stats.snapshot.sync);
	cr_assert_eq(got.stats.snapshot.state_bytes, sent.stats.snapshot.state_bytes);
	cr_assert_null(got.stats.last_sender.stage);
	cr_assert(json_equal(got.saved, sent.saved));
	json_decref(got.json);
	json_decref(sent.saved);
	free(text);
}

Test(message, a_malformed_one_is_refused_with_its_fault) {
	static const struct {
		uint32_t from;
		const char *text; // with ' for "
		const char *fault;
	} cases[] = {
		{0, "{", "`type` is missing"},
		{0, "{'type':'dance'}", "`type` is invalid"},
		{0, "{'type':'commit'}", "`checkpoint` is missing"},
		{0, "{'type':'commit','checkpoint':'1'}", "`checkpoint` is invalid"},
		{0, "{'type':'commit','checkpoint':-1}", "`checkpoint` is invalid"},
		{1, "{'type':'commit','checkpoint':1}", "only the first node"},
		{0, "{'type':'awaited','checkpoint':1}", "only the first node"},
		{0, "{'type':'trigger','checkpoint':1,'barrier':99,'full':true}", "barrier"},
		{0, "{'type':'open','record':{},'slot':1,'replaces':'','resumes':true}",
	         "`epoch` is missing"},
		{1, "{'type':'blocked','stage':'sum','task':0,'turn':1}", "`stage` is invalid"},
		{1, "{'type':'blocked','stage':'count','task':2,'turn':1}", "task does not exist"},
		{1, "{'type':'done','tallies':[1]}", "`tallies` is invalid"},
		{1, "{'type':'ready','facts':{},'run':'0123456789abcdef0'}", "`run` is invalid"},
		{1, "{'type':'request','id':1,'ask':'savepoint'}", "`path` is missing"},
	};
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		char text[128] = "";
		for (size_t at = 0; cases[i].text[at] != '\0'; at++)
			text[at] = (char)(cases[i].text[at] == '\'' ? '"' : cases[i].text[at]);
		struct message message = {0};
		cr_assert_eq(decode(text, cases[i].from, !cases[i].from, &message), -1, "%s", text);
		cr_assert(strstr(error.text, cases[i].fault) != NULL, "%s: %s", text, error.text);
		json_decref(message.json);
	}
}
