#include "control/base/json.h"
#include "control/base/text.h"
#include "control/lab/sweep/text.h"
#include "control/lab/testbed.h"

#include <math.h>

enum { PLOT_WIDTH = 900, PLOT_LEFT = 30, PLOT_SPAN = 830, ROW_HEIGHT = 42, AXIS_HEIGHT = 26 };

static const char head[] =
	"<!doctype html>\n<html lang=en><meta charset=utf-8>\n"
	"<meta name=viewport content='width=device-width,initial-scale=1'>\n"
	"<meta http-equiv=Content-Security-Policy\n"
	"  content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
	"<style>\n"
	":root { color-scheme: light dark; --ink: #1c2530; --mark: #1769aa; --worse: #b3541e }\n"
	"@media (prefers-color-scheme: dark) {\n"
	"  :root { --ink: #dde4ec; --mark: #6cb6ff; --worse: #f0a060 } }\n"
	"body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); max-width: 68rem;\n"
	"  margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }\n"
	"h1 { font-size: 1.5rem }\n"
	"h2 { font-size: 1.15rem; margin-top: 2rem }\n"
	"div, pre { overflow-x: auto }\n"
	"pre { background: #8882; padding: .75rem }\n"
	"table { border-collapse: collapse; font-size: 14px; white-space: nowrap }\n"
	"th, td { text-align: left; vertical-align: top; padding: .25rem 1rem .25rem 0;\n"
	"  border-bottom: 1px solid #8884 }\n"
	"svg { width: 100%; min-width: 40rem; font-size: 13px }\n"
	"line { stroke: #8884 }\n"
	"text { fill: var(--ink) }\n"
	"g { fill: var(--mark) }\n"
	"g.worse { fill: var(--worse) }\n"
	"</style>\n";

static void put_markup_safe(FILE *out, const char *text) {
	for (; *text != '\0'; text++)
		fprintf(out, strchr("<>&\"'", *text) != NULL ? "&#%d;" : "%c", *text);
}

static void put_element(FILE *out, const char *tag, const char *text) {
	fprintf(out, "<%s>", tag);
	put_markup_safe(out, ESCAPED(text));
	fprintf(out, "</%.*s>", (int)strcspn(tag, " "), tag);
}

// Takes the texts.
static void put_each(FILE *out, const char *tag, json_t *texts) {
	size_t index = 0;
	json_t *text = NULL;
	json_array_foreach (texts, index, text)
		put_element(out, tag, json_string_value(text));
	json_decref(texts);
}

// A round step of which about five reach past the largest value.
static double grid_step(const json_t *cells, double *top) {
	size_t index = 0, run = 0;
	json_t *cell = NULL, *value = NULL;
	*top = 0;
	json_array_foreach (cells, index, cell)
		json_array_foreach (json_object_get(cell, "values"), run, value)
			*top = fmax(*top, json_number_value(value));
	*top = *top > 0 ? *top : 1;
	const double decade = pow(10, floor(log10(*top / 5))), share = *top / 5 / decade;
	const double step = decade * (share > 5 ? 10 : share > 2 ? 5 : 2);
	*top = ceil(*top / step) * step;
	return step;
}

static void plot_cell(FILE *out, const json_t *cell, size_t y, double scale) {
	char tag[64];
	snprintf(tag, sizeof(tag), "text x=%d y=%zu", PLOT_LEFT + 4, y + 14);
	fprintf(out, "<g%s>", text_at_is(cell, "verdict", "worse") ? " class=worse" : "");
	put_element(out, tag, sweep_label(json_object_get(cell, "settings")).text);
	size_t index = 0;
	json_t *value = NULL;
	json_array_foreach (json_object_get(cell, "values"), index, value)
		fprintf(out, "<circle cx=%.1f cy=%zu r=3 opacity=.6 />",
		        PLOT_LEFT + json_number_value(value) * scale, y + 28);
	if (json_object_get(cell, "median") != NULL)
		fprintf(out,
		        "<rect x=%.1f y=%zu width=%.1f height=12 opacity=.25 /><rect x=%.1f y=%zu "
		        "width=3 height=20 />",
		        PLOT_LEFT + number_at(cell, "low") * scale, y + 22,
		        (number_at(cell, "high") - number_at(cell, "low")) * scale,
		        PLOT_LEFT - 1.5 + number_at(cell, "median") * scale, y + 18);
	fputs("</g>\n", out);
}

static void plot(FILE *out, const json_t *report) {
	const json_t *cells = json_object_get(report, "cells");
	const size_t height = json_array_size(cells) * ROW_HEIGHT + AXIS_HEIGHT;
	double top = 0;
	const double step = grid_step(cells, &top), scale = PLOT_SPAN / top;
	fprintf(out,
	        "<div><svg viewBox='0 0 %d %zu' role=img aria-label='The runs of each cell'>\n",
	        PLOT_WIDTH, height);
	for (long i = 0; i <= lround(top / step); i++) {
		const double x = PLOT_LEFT + (double)i * step * scale;
		fprintf(out,
		        "<line x1=%.1f x2=%.1f y1=20 y2=%zu /><text x=%.1f y=14 "
		        "text-anchor=middle>%s</text>\n",
		        x, x, height, x, i > 0 ? report_value(report, (double)i * step).text : "0");
	}
	for (size_t i = 0; i < json_array_size(cells); i++)
		plot_cell(out, json_array_get(cells, i), AXIS_HEIGHT + i * ROW_HEIGHT, scale);
	fputs("</svg></div>\n<p>Dots are runs, the bar is their median and the band its confidence "
	      "interval. Orange cells are measurably worse than the best.\n",
	      out);
}

static void put_results(FILE *out, const json_t *report) {
	json_t *rows = report_rows(report), *row = NULL;
	size_t index = 0;
	fputs("<div><table>", out);
	json_array_foreach (rows, index, row) {
		fputs("\n<tr>", out);
		put_each(out, index == 0 ? "th" : "td", json_incref(row));
	}
	fputs("</table></div>\n", out);
	json_decref(rows);
}

static void put_placements(FILE *out, const json_t *report) {
	size_t index = 0;
	json_t *cell = NULL;
	fputs("<h2>Where the kernel says threads and pages were</h2><div><table>", out);
	json_array_foreach (json_object_get(report, "cells"), index, cell) {
		fputs("\n<tr>", out);
		put_element(out, "td", sweep_label(json_object_get(cell, "settings")).text);
		fputs("<td>", out);
		put_each(out, "div", report_placements(cell));
	}
	fputs("</table></div>\n", out);
}

// A row for each fact that is known.
static void put_facts(FILE *out, json_t *facts) {
	const char *name = NULL;
	json_t *value = NULL;
	json_object_foreach (facts, name, value) {
		char text[256] = "";
		if (json_is_null(value))
			continue;
		json_dumpb(value, text, sizeof(text) - 1, JSON_ENCODE_ANY);
		fputs("\n<tr>", out);
		put_element(out, "th", name);
		put_element(out, "td", json_is_string(value) ? json_string_value(value) : text);
	}
}

static void put_rig(FILE *out, const json_t *report) {
	size_t index = 0;
	json_t *rig = NULL;
	fputs("<h2>Rig</h2>\n", out);
	if (json_object_size(json_object_get(report, "fixed")) > 0)
		put_element(out, "p", sweep_label(json_object_get(report, "fixed")).text);
	json_array_foreach (json_object_get(report, "rig"), index, rig) {
		fputs("<details>", out);
		put_element(out, "summary", rig_machine_line(rig).text);
		fputs("<table>", out);
		put_facts(out, json_object_get(rig, "machine"));
		put_facts(out, json_object_get(rig, "device"));
		fputs("</table></details>\n", out);
	}
}

void report_write_html(FILE *out, const json_t *report) {
	char title[512];
	snprintf(
		title, sizeof(title), "%s: %s", basename(text_at(report, "file")),
		text_at(report, "verdict"));
	fputs(head, out);
	put_element(out, "title", title);
	put_element(out, "h1", title);
	fputs("\n<ul>", out);
	put_each(out, "li", report_findings(report));
	fprintf(out, "</ul>\n<h2>weir bench %s: %s, %s is better</h2>\n", text_at(report, "mode"),
	        text_at(report, "metric"), text_at(report, "better"));
	plot(out, report);
	put_results(out, report);
	if (json_object_get(report, "best") != NULL) {
		fputs("<h2>The best cell</h2><pre>", out);
		put_markup_safe(out, text_at(json_object_get(report, "best"), "paste"));
		fputs("</pre>\n", out);
	}
	put_placements(out, report);
	put_rig(out, report);
	fputs("</html>\n", out);
}
