#include "drivers/connectors/kafka/members.h"

enum { ROWS_WITHOUT_MEMBER_MAX = 1000 };

static int
check(const struct member_watch *watch, const struct parser *parser, const struct weir_task *task) {
	struct parser all = *parser;
	all.met_object = watch->met_object;
	all.met_key = watch->met_key;
	all.met_value = watch->met_value;
	// Before a restore, the job may have met the member.
	const struct weir_task_info *info = weir_task_info(task);
	return info->run->restored == 0 ? parser_check_members(&all, info->stage) : 0;
}

int members_note(
	struct member_watch *watch, const struct parser *parser, const struct weir_task *task,
	uint32_t rows) {
	if (!parser->met_object || watch->rows >= ROWS_WITHOUT_MEMBER_MAX)
		return 0;
	watch->met_key |= parser->met_key;
	watch->met_value |= parser->met_value;
	watch->met_object = true;
	return (watch->rows += rows) >= ROWS_WITHOUT_MEMBER_MAX ? check(watch, parser, task) : 0;
}

int members_finish(
	struct member_watch *watch, const struct parser *parser, const struct weir_task *task) {
	uint32_t tasks = weir_stage_info(weir_task_info(task)->stage)->parallelism;
	return ++watch->finished == tasks ? check(watch, parser, task) : 0;
}
