// Lays out what `weir top` shows, as lines of text that are safe to print.
#pragma once

#include <jansson.h>

enum top_style { TOP_PLAIN, TOP_TITLE, TOP_HEADING, TOP_GOOD, TOP_WARNING, TOP_BAD };

struct top_canvas {
	void (*line)(enum top_style style, const char *text);
	int width;
	int stages_max;
};

struct top_column {
	const char *heading;
	const char *field;
	enum { AS_PERCENT, AS_COUNT, AS_SIZE, AS_TIME, AS_LEVEL, AS_FACTOR } format;
};

struct top_list {
	const char *name;
	const struct top_column *columns; // ends with a NULL heading
	const char *label;                // names a row; {field} stands for that field of the row
};

#define TOP_LISTS 4
extern const struct top_list top_lists[TOP_LISTS];

// From the answer to a "top" request: the job, its findings and its stages; then the list's rows.
void top_draw_job(const struct top_canvas *canvas, const json_t *view);
void top_draw_list(
	const struct top_canvas *canvas, const struct top_list *list, const json_t *view);
