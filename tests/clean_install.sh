#!/usr/bin/env bash
# Proves that weir installs with nothing but what it names: from a clone of the committed tree, from
# the package weir, and from the transport's packages, each in a fresh Debian root. Needs root, and
# takes some minutes.
#
#   tests/clean_install.sh [BOOTSTRAPPED_ROOT]
set -euo pipefail
source=$(realpath "$(dirname "$0")/..")
work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT

# inside ROOT SCRIPT: the mounts, and whatever the script starts, end with it.
inside() {
	# shellcheck disable=SC2016
	unshare --mount --pid --fork bash -ec '
		mount -t proc proc "$0/proc"
		mount --rbind /sys "$0/sys"
		mount --rbind /dev "$0/dev"
		exec chroot "$0" env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin HOME=/root \
			DEBIAN_FRONTEND=noninteractive ${http_proxy:+"http_proxy=$http_proxy"} \
			PIP_CERT=/host-certificates ${PIP_INDEX_URL:+"PIP_INDEX_URL=$PIP_INDEX_URL"} \
			bash -exc "$1"' "$work/$1" "$2"
}

# use ROOT PREFIX
use() {
	inside "$1" "cd /tmp
		weir run $2/share/weir/demo.yaml
		cc $2/share/weir/examples/threads.c -o threads \$(pkg-config --cflags --libs weir)
		./threads"
}

# apt_install ROOT PACKAGE...
apt_install() {
	inside "$1" "apt-get update -qq
		apt-get install -y -qq --no-install-recommends ${*:2} >/dev/null"
}

# use_streams ROOT PREFIX
use_streams() {
	apt_install "$1" gcc libc6-dev pkgconf python3-dev python3-venv
	git -C "$source" archive HEAD bindings/python tests/library/use_streams.sh | tar -x -C "$work/$1/root"
	inside "$1" "cd /tmp
		/root/tests/library/use_streams.sh $2 /root/bindings/python"
}

if [ $# -gt 0 ]; then
	cp -a "$1" "$work/clone"
else
	# shellcheck disable=SC2016
	read -r suite mirror < <(apt-get indextargets --format '$(CODENAME) $(REPO_URI)' 'Label: Debian')
	debootstrap --variant=minbase "$suite" "$work/clone" "$mirror"
fi
apt-config dump Acquire::http::Proxy >"$work/clone/etc/apt/apt.conf.d/proxy"
cp /etc/hosts "$work/clone/etc"
cp /etc/ssl/certs/ca-certificates.crt "$work/clone/host-certificates"
cp -a "$work/clone" "$work/package"
cp -a "$work/clone" "$work/transport"

git clone -q "file://$source" "$work/clone/weir"
for command in demo install package; do
	inside clone "/weir/run $command"
done
mv "$work"/clone/weir/build/weir_*.deb "$work/package"
mv "$work"/clone/weir/build/libweir-transport{0,-dev}_*.deb "$work/transport"
rm -rf "$work/clone/weir"
use clone /usr/local
use_streams clone /usr/local

apt_install package '/weir_*.deb' gcc libc6-dev pkgconf
use package /usr

: >"$work/transport/var/log/dpkg.log"
apt_install transport '/libweir-transport*.deb'
if grep -E ' install (weir|lib(rocksdb|rdkafka|pq|curl|microhttpd|ncurses))' "$work/transport/var/log/dpkg.log"; then
	echo "the transport's packages have brought in the packages above" >&2
	exit 1
fi
use_streams transport /usr
echo "weir installs cleanly, from a clone and from the packages"
