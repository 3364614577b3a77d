# shellcheck shell=bash
# A PostgreSQL, and a streaming standby for it, that live in the test's folder and end with its
# script. Their settings are the defaults, but each listens only on a Unix socket in its own folder.

# shellcheck source=tests/support/servers.sh
source "$SOURCE/tests/support/servers.sh"

password=hunter2-secret

as_owner() {
	if [ "$(id -u)" = 0 ]; then
		setpriv --reuid=postgres --regid=postgres --clear-groups "$@"
	else
		"$@"
	fi
}

# server_folder NAME
server_folder() {
	mkdir "$servers/$1"
	[ "$(id -u)" != 0 ] || chown postgres "$servers/$1"
}

# url_of NAME...: a URL that lists these servers as its hosts.
url_of() {
	local IFS=,
	echo "postgresql://weir:$password@/postgres?host=${*/#/$servers/}"
}

# Starts the server "pg", and sets `url`.
new_postgres() {
	local programs=(/usr/lib/postgresql/*/bin)
	PATH=${programs[-1]}:$PATH
	servers=$PWD
	chmod 755 .
	server_folder pg
	echo "$password" >pg/password
	as_owner initdb -D pg/data -U weir -A scram-sha-256 --pwfile pg/password -E UTF8 \
		--no-locale --no-sync >/dev/null
	url=$(url_of pg)
	trap end_postgres EXIT
	start_postgres pg
}

end_postgres() {
	local file
	for file in "$servers"/*/data/postmaster.pid; do
		[ -e "$file" ] || continue
		kill -CONT "$(head -n1 "$file")" || true
		as_owner pg_ctl -D "${file%/*}" -s -m immediate stop || true
	done
}

# start_postgres [NAME]
start_postgres() {
	local folder=$servers/${1:-pg}
	as_owner pg_ctl -D "$folder/data" -l "$folder/log" -s -o "-k $folder -h ''" start
}

# crash_postgres [NAME]
# shellcheck disable=SC2120
crash_postgres() {
	as_owner pg_ctl -D "$servers/${1:-pg}/data" -s -m immediate stop
}

# new_standby NAME: follows the primary of `url`.
new_standby() {
	server_folder "$1"
	as_owner pg_basebackup -d "$url&target_session_attrs=read-write" -D "$servers/$1/data" \
		--write-recovery-conf --checkpoint=fast --no-sync --no-manifest
	start_postgres "$1"
}

# promote NAME
promote() {
	as_owner pg_ctl -D "$servers/$1/data" -s promote
}

# sql STATEMENT: on the primary of `url`.
sql() {
	psql -XAtq -F, -v ON_ERROR_STOP=1 "$url&target_session_attrs=read-write" -c "$1"
}

# answers SQL TEXT
answers() {
	diff <(echo "$2") <(sql "$1")
}
