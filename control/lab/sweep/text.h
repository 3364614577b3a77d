// The words that the table, the CSV and the page have in common. None is escaped.
#pragma once

#include "control/base/human.h"
#include "control/lab/sweep/report.h"

// A value of the report's metric.
struct human report_value(const json_t *report, double value);
// The table as an array of rows of texts, the heading first.
json_t *report_rows(const json_t *report);
// The conclusions, as an array of sentences.
json_t *report_findings(const json_t *report);
// Where the kernel said that a cell's threads and pages were, by node and worker.
json_t *report_placements(const json_t *cell);
