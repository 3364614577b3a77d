#!/usr/bin/env bash
# One request to an HTTP proxy, on stdin and stdout. It breaks off every other large upload, and
# drops the reply to every other CONCAT. It notes each of those in the file `faults`.
set -euo pipefail

is_due() {
	echo "$1" >>seen
	(($(grep -c "$1" seen) % 2)) && echo "$1" >>faults
}

forward() {
	exec 3<>"/dev/tcp/${server/://}"
	printf '%s\r\n' "$method /${url#*/} HTTP/1.1" "Host: $server" "Content-Length: $length" \
		'Content-Type: application/octet-stream' 'Connection: close' '' >&3
	head -c "$length" >&3
	cat <&3
}

read -r method url _
url=${url#http://} length=0
server=${url%%/*}
while IFS=$': \r' read -r name value _ && [ -n "$name" ]; do
	[ "$name" != Content-Length ] || length=$value
	[ "$name" != Expect ] || printf 'HTTP/1.1 100 Continue\r\n\r\n'
done

if ((length > 1000000)) && is_due upload; then
	head -c 500000 >/dev/null
elif [[ $url = *op=CONCAT* ]] && is_due concat; then
	forward >/dev/null
else
	forward
fi
