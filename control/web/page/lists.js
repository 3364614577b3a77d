// Tasks, channels, links and workers. The server sorts and pages them, so any number can be shown.
import { gauge, html, levelPill, meter, show, table } from "./dom.js";
import { count, duration, exact, percent, size } from "./format.js";

export const PAGE = 25;

/** @typedef {{list: string, stage: string | null, sort: string | null, offset: number}} Choice */

/**
 * @param {string} heading @param {string} field @param {(value: number) => Child | Child[]} draw
 * @returns {Column}
 */
const figure = (heading, field, draw) => ({ heading, sort: field, cell: (row) => draw(row[field]) });

/** @param {string} heading @param {(row: Row) => string} cell @returns {Column} */
const label = (heading, cell) => ({ heading, cell, kind: "text" });

/** @param {string} heading @param {string} field @param {(value: number) => string} text @returns {Column} */
const tally = (heading, field, text) => ({
	heading, kind: "words",
	cell: (row) => Object.entries(row[field] || {}).map(([name, value]) => `${name} ${text(value)}`)
		.join(" · ") || "none",
});

/** @param {number} bytes */
const flow = (bytes) => `${size(bytes)}/s`;
const HELD = figure("Backpressured", "backpressured_ratio", (share) => gauge(share, "held"));

/**
 * A task's records as a multiple of its stage's mean.
 * @param {Job} job @param {Row} task
 */
function skewOf(job, task) {
	const stage = /** @type {Row} */ (job.stages.find((each) => each.stage === task.stage));
	const field = stage.records_in_per_second > 0 ? "records_in_per_second" : "records_out_per_second";
	const skew = task[field] * stage.parallelism / (stage[field] || 1);
	const share = skew / Math.max(2, stage.skew_ratio);
	return [html("span", {}, `${skew.toFixed(1)}×`), meter([["plain", share]])];
}

/** @type {Record<string, (job: Job) => Column[]>} */
const LISTS = {
	tasks: (job) => [
		label("Task", (row) => `${row.stage}[${row.task}]`),
		label("Worker", (row) => `${row.node}/${row.worker}`),
		{ heading: "Level", cell: levelPill },
		figure("Busy", "busy_ratio", (share) => gauge(share, "busy")), HELD,
		figure("In/s", "records_in_per_second", count), figure("Out/s", "records_out_per_second", count),
		{ heading: "Skew", cell: (row) => skewOf(job, row) },
		figure("In pool", "in_pool_usage_ratio", percent),
		figure("Floating", "floating_usage_ratio", percent),
		figure("Exclusive", "exclusive_usage_ratio", percent),
		figure("Out pool", "out_pool_usage_ratio", percent),
		figure("Backlog", "backlog_frames", count), figure("Debloat", "debloat_limit_bytes", size),
	],
	channels: () => [
		label("From", (row) => `${row.from_stage}[${row.from_task}]`),
		label("To", (row) => `${row.to_stage}[${row.to_task}]`),
		label("Path", (row) => row.from_node === row.to_node ? "local" : `${row.from_node} → ${row.to_node}`),
		HELD, figure("Records/s", "records_per_second", count), figure("Bytes", "bytes_per_second", flow),
		figure("Credits", "credit_frames", count), figure("Backlog", "backlog_frames", count),
		figure("Queued", "queued_frames", count), figure("Buffers", "buffer_frames", count),
		figure("Buffer use", "usage_ratio", gauge),
	],
	links: () => [
		label("From", (row) => `${row.node}/${row.worker}`),
		label("To", (row) => `${row.peer_node}/${row.peer_worker}`),
		figure("Frames/s", "frames_sent_per_second", count), figure("Resent", "resent_ratio", percent),
		figure("Resent in all", "frames_resent_total", exact),
		figure("Round trip", "round_trip_seconds", duration),
		figure("At best", "round_trip_min_seconds", duration), figure("Window", "window_frames", count),
		tally("Drops", "drops", exact),
	],
	workers: () => [
		label("Worker", (row) => `${row.node}/${row.worker}`),
		figure("Useful", "useful_ratio", (share) => gauge(share, "busy")),
		figure("Preempted", "preempted_ratio", percent), figure("Mempool", "mempool_usage_ratio", gauge),
		tally("Time by stage", "stages", percent), tally("Drops", "drops", exact),
	],
	nodes: () => [
		label("Node", (row) => row.node), label("Device", (row) => row.device || "none"),
		label("Workers", (row) => String(row.workers)), tally("The device's counters", "nic", exact),
	],
};

/** @param {Choice} choice */
const isFiltered = ({ list, stage }) => stage !== null && (list === "tasks" || list === "channels");

/**
 * The URL of the list, or null if the answer from /api/job already holds it.
 * @param {Choice} choice
 */
export function listAddress(choice) {
	const query = new URLSearchParams({ offset: String(choice.offset), limit: String(PAGE) });
	if (isFiltered(choice))
		query.set("stage", String(choice.stage));
	if (choice.sort !== null)
		query.set("sort", choice.sort);
	return choice.list === "nodes" ? null : `api/${choice.list}?${query}`;
}

/** @param {Choice} choice @param {number} total @param {(change: Partial<Choice>) => void} change */
function showPager(choice, total, change) {
	const { offset } = choice;
	const step = (/** @type {string} */ text, /** @type {number} */ to) => html(
		"button", { disabled: to < 0 || to >= total ? "" : undefined, onclick: () => change({ offset: to }) },
		text);
	show(
		"pager",
		isFiltered(choice) ? html(
			"button", { "aria-pressed": true, onclick: () => change({ stage: null, offset: 0 }) },
			`✕ ${choice.stage}`) : null,
		html("span", { class: "note" }, total === 0 ? "none"
			: `${exact(offset + 1)}–${exact(Math.min(offset + PAGE, total))} of ${exact(total)}`),
		step("Previous", offset - PAGE), step("Next", offset + PAGE));
}

/**
 * @param {Job} job @param {Choice} choice @param {{total: number, rows: Row[]} | null} answer
 * @param {(change: Partial<Choice>) => void} change
 */
export function showList(job, choice, answer, change) {
	const { total, rows } = answer || (choice.list === "nodes"
		? { total: job.nodes.length, rows: job.nodes.slice(choice.offset, choice.offset + PAGE) }
		: { total: 0, rows: [] });
	const blamed = (/** @type {Row} */ row) => job.findings.some(({ stage, task, link }) =>
		link ? link.from === row.node && link.to === row.peer_node
			: stage === (row.stage || row.to_stage) && task === (row.stage ? row.task : row.to_task));
	show("tabs", ...Object.keys(LISTS).map((list) => html(
		"button",
		{ "aria-pressed": list === choice.list, onclick: () => change({ list, sort: null, offset: 0 }) },
		list[0].toUpperCase() + list.slice(1))));
	showPager(choice, total, change);
	show("list", table(LISTS[choice.list](job), rows, {
		sort: choice.sort || undefined, marks: blamed,
		onsort: (sort) => change({ sort: sort === choice.sort ? null : sort, offset: 0 }),
	}));
}
