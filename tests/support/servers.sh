# shellcheck shell=bash
# A PostgreSQL that lives in the test's folder and ends with its script, and jobs with checkpoints.

# shellcheck source=tests/files/functions.sh
source "$SOURCE/tests/files/functions.sh"

password=hunter2-secret

as_owner() {
	if [ "$(id -u)" = 0 ]; then
		setpriv --reuid=postgres --regid=postgres --clear-groups "$@"
	else
		"$@"
	fi
}

# Its settings are the defaults, but it listens only on a Unix socket.
new_postgres() {
	local programs=(/usr/lib/postgresql/*/bin)
	PATH=${programs[-1]}:$PATH
	mkdir pg
	chmod 755 .
	[ "$(id -u)" != 0 ] || chown postgres pg
	echo "$password" >pg/password
	as_owner initdb -D pg/data -U weir -A scram-sha-256 --pwfile pg/password -E UTF8 \
		--no-locale --no-sync >/dev/null
	url="postgresql://weir:$password@/postgres?host=$PWD/pg"
	trap 'crash_postgres 2>/dev/null || true' EXIT
	start_postgres
}

start_postgres() {
	as_owner pg_ctl -D pg/data -l pg/log -s -o "-k $PWD/pg -h ''" start
}

crash_postgres() {
	as_owner pg_ctl -D pg/data -s -m immediate stop
}

sql() {
	psql -XAtq -F, -v ON_ERROR_STOP=1 "$url" -c "$1"
}

# answers SQL TEXT
answers() {
	diff <(echo "$2") <(sql "$1")
}

# job STAGE...
job() {
	echo stages: >job.yaml
	printf -- '- {%s}\n' "$@" >>job.yaml
}

checkpoints=(-D checkpoint.interval=30ms -D checkpoint.dir=checkpoints)

# start_job OPTION...: with checkpoints, in the background.
# shellcheck disable=SC2120
start_job() {
	weir run job.yaml "${checkpoints[@]}" "$@" 2>>log &
	running=$!
}

has_checkpoint() {
	weir checkpoints job.yaml "${checkpoints[@]}" --json | grep COMPLETED
}

stop_job() {
	weir stop job.yaml "${checkpoints[@]}"
	wait "$running" || { cat log >&2 && false; }
}

kill_job() {
	kill -KILL "$running" || { cat log >&2 && false; }
	wait "$running" 2>/dev/null || true
}

# keeps_secret PATH...
keeps_secret() {
	exits 1 grep -r hunter2 "$@"
}
