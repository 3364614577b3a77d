// The checkpoint history, and one checkpoint's tasks on a timeline.
import { byId, html, meter, pill, show, table } from "./dom.js";
import { exact, many, milliseconds, placeName, size } from "./format.js";

const TASKS_SHOWN = 64;
const TONES = { COMPLETED: "good", IN_PROGRESS: "warn", FAILED: "bad" };

/**
 * The phases of a task's checkpoint, which follow each other and do not overlap.
 * @type {[string, string, (row: Row) => number][]}
 */
const PHASES = [
	["start", "Start delay", (row) => row.start_delay_ms],
	["align", "Alignment", (row) => row.alignment_ms],
	["save", "Snapshot", (row) => row.sync_ms + (row.operator_ms || 0)],
	["drain", "In flight", (row) => Math.max(0, row.async_ms - (row.operator_ms + row.storage_ms || 0))],
	["store", "Storage", (row) => row.storage_ms || 0],
];

/** @param {Checkpoint} entry */
const timeOf = (entry) => entry.duration_ms || entry.age_ms || entry.latest_ack_ms || 0;

/**
 * The checkpoint that the user chose, or else the latest that has ended.
 * @param {Job} job @param {number | null} chosen
 */
export function checkpointToShow(job, chosen) {
	const ended = job.checkpoints.filter((entry) => entry.status !== "IN_PROGRESS");
	return job.checkpoints.find((entry) => entry.id === chosen) || ended.pop() || job.checkpoints[0];
}

/** @param {Job} job @param {Checkpoint | null} shown @param {(id: number) => void} choose */
function drawHistory(job, shown, choose) {
	const longest = Math.max(...job.checkpoints.map(timeOf));
	return [
		html("div", { class: "columns" }, ...job.checkpoints.map((entry) => html("button", {
			class: entry.status === "COMPLETED" ? "plain" : TONES[entry.status],
			title: `Checkpoint ${entry.id}: ${entry.status}, ${milliseconds(timeOf(entry))}`,
			"aria-pressed": shown !== null && entry.id === shown.id,
			style: { height: `${100 * timeOf(entry) / longest}%` },
			onclick: () => choose(entry.id),
		}))),
		html("div", { class: "bar" }, html(
			"p", { class: "note" },
			`Duration of the last ${job.checkpoints.length}, the longest ${milliseconds(longest)}. ` +
			"Choose one to keep it in view.")),
	];
}

/** @param {Job} job @param {Checkpoint} entry */
function drawTasks(job, entry) {
	const order = new Map(job.stages.map((stage, index) => [stage.stage, index]));
	const all = entry.tasks || [];
	const rows = [...all].sort((a, b) => b.duration_ms - a.duration_ms).slice(0, TASKS_SHOWN)
		.sort((a, b) => Number(order.get(a.stage)) - Number(order.get(b.stage)) || a.task - b.task);
	/** @type {Column[]} */
	const columns = [
		{ heading: "Task", kind: "text", cell: (row) => `${row.stage}[${row.task}]` },
		{ heading: "Node", kind: "text", cell: (row) => row.node },
		{
			heading: `Timeline, 0 to ${milliseconds(timeOf(entry))}`, kind: "timeline",
			cell: (row) => meter(PHASES.map(([part, , time]) => [part, time(row) / timeOf(entry)])),
		},
		...PHASES.map(([, heading, time]) =>
			({ heading, cell: (/** @type {Row} */ row) => milliseconds(time(row)) })),
		{ heading: "State", cell: (row) => size(row.state_bytes) },
		{
			heading: "Last barrier from", kind: "text",
			cell: ({ last_channel: last }) => last ? `${last.stage}[${last.task}]` : "",
		},
	];
	const note = entry.tasks === undefined ? "Its tasks' figures are no longer kept."
		: `The ${rows.length} slowest of ${many(all.length, "task")}.`;
	return [
		rows.length > 0 ? html("div", { class: "scroll" }, table(columns, rows, {})) : null,
		entry.tasks === undefined || rows.length < all.length ? html("p", { class: "note" }, note) : null,
	];
}

/** @param {Job} job @param {Checkpoint} entry */
function drawDetail(job, entry) {
	const facts = [
		entry.purpose, entry.unaligned ? "unaligned" : "aligned", milliseconds(timeOf(entry)),
		`${exact(entry.acknowledged)} of ${many(entry.task_count, "task")}`,
		`state ${size(entry.state_bytes)}`, `written ${size(entry.written_bytes)}`,
		`in flight ${size(entry.in_flight_bytes)}`,
	];
	const holdup = entry.held_by ? `Held by ${entry.held_by.cause}: ${placeName(entry.held_by)}. ` : "";
	return [
		html(
			"div", { class: "bar" }, html("h3", {}, `Checkpoint ${entry.id}`),
			pill(TONES[entry.status], entry.status), html("p", { class: "note" }, facts.join(" · ")),
			html("ul", { class: "legend" }, ...PHASES.map(
				([part, name]) => html("li", {}, html("i", { class: part }), name.toLowerCase())))),
		html("p", { class: "problem" }, holdup + (entry.cause || "")),
		...drawTasks(job, entry),
	];
}

/** @param {Job} job @param {Checkpoint | null} shown @param {(id: number) => void} choose */
export function showCheckpoints(job, shown, choose) {
	byId("checkpoints").hidden = !job.checkpointing;
	show(
		"checkpoint-counts",
		`${exact(job.checkpoints_completed)} completed, ${exact(job.checkpoints_failed)} failed`);
	show("checkpoint-history", ...(job.checkpoints.length > 0 ? drawHistory(job, shown, choose) : []));
	show("checkpoint-detail", ...(shown ? drawDetail(job, shown) : []));
}
