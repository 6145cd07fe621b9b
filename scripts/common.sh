# shellcheck shell=bash
# What the scripts share: packages, builds and the private network.

set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cd "$ROOT"
# Debian leaves ip and nft out of an ordinary user's path.
export PATH=$PATH:/usr/sbin:/sbin
UNPACKED=$ROOT/build-servers
PATH=$UNPACKED/usr/sbin:$UNPACKED/usr/bin:$PATH
export PYTHONDONTWRITEBYTECODE=1

# shellcheck disable=SC2034
BASE_PACKAGES=(gcc libc6-dev meson ninja-build pkgconf libdpdk-dev libnuma-dev libcmocka-dev python3
	iproute2 util-linux)
BASE_PACKAGES+=(libsystemd-dev libcap-dev) # DPDK's static flags name them; its package does not
BASE_PACKAGES+=(libinih-dev libjansson-dev libpcap-dev)
BASE_PACKAGES+=(libssl-dev)

say() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
	say "error: $*"
	exit 1
}

# as_root PURPOSE COMMAND...
as_root() {
	local purpose=$1
	shift
	if ((EUID == 0)); then
		"$@"
	elif command -v sudo >/dev/null; then
		sudo "$@"
	else
		die "root is needed to $purpose, and there is no sudo; run this as root"
	fi
}

apt_get() {
	as_root "install packages" env DEBIAN_FRONTEND=noninteractive \
		apt-get -qq -y -o DPkg::Lock::Timeout=300 "$@" >&2
}

installed() {
	[[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed* ]]
}

fetch_missing_lists() {
	compgen -G '/var/lib/apt/lists/*Packages*' >/dev/null || apt_get update || true
}

# Whether this is NAME? and the distribution has no NAME.
unknown_extra() {
	[[ $1 == *\? ]] || return 1
	fetch_missing_lists
	! apt-cache show "${1%\?}" 2>/dev/null | grep '^Filename:' >/dev/null
}

# Puts a server's programs on the path without installing it, which would enable its service.
unpack_package() {
	local name=${1%\?} libraries download

	[[ -e $UNPACKED/$name.done ]] || unknown_extra "$1" && return
	say "unpacking $name into ${UNPACKED##*/}"
	fetch_missing_lists
	# nginx's modules would bring the service after all.
	mapfile -t libraries < <(apt-cache depends "$name" |
		awk '$1 == "Depends:" && $2 ~ /^lib/ && $2 !~ /^libnginx/ { print $2 }')
	need_packages "${libraries[@]}"
	mkdir -p "$UNPACKED"
	download=$(mktemp -d "$UNPACKED/download.XXXXXX")
	(cd "$download" && { apt-get download "$name" &>/dev/null ||
		{ apt_get update; quietly apt-get download "$name"; }; }) ||
		die "cannot download $name; see apt-get's message above"
	dpkg-deb --extract "$download"/*.deb "$UNPACKED"
	rm -r "$download"
	touch "$UNPACKED/$name.done"
}

# Installs those of the named packages that are missing. NAME? is wanted only if apt has it, and
# +NAME is only unpacked.
need_packages() {
	local package missing=()

	if ! command -v dpkg-query >/dev/null; then
		say "not Debian or Ubuntu, so assuming that you have the equivalents of: $*"
		return
	fi
	for package; do
		if [[ $package == +* ]]; then
			unpack_package "${package#+}"
			continue
		fi
		installed "${package%\?}" || unknown_extra "$package" || missing+=("${package%\?}")
	done
	((${#missing[@]})) || return 0

	say "installing ${missing[*]}"
	# The lists of a fresh machine are empty or stale. One broken source need not stop us.
	apt_get update || say "apt-get update failed; trying the lists that are here"
	quietly apt_get install --no-install-recommends "${missing[@]}" ||
		die "cannot install ${missing[*]}; see apt-get's message above"
}

# Those of the base packages that a program is compiled against, one a line.
library_packages() {
	printf '%s\n' "${BASE_PACKAGES[@]}" | grep -- '-dev$' | sort -u
}

# copy_checkout FOLDER: everything but builds and history. A file that differs gets the time of
# the copy, so that a build kept in FOLDER sees the change however old it is.
copy_checkout() {
	need_packages rsync
	rsync --recursive --links --perms --checksum --delete --exclude='/build*' --exclude=/.git . "$1"
}

# Shows a command's output only if it fails.
quietly() {
	local output status=0
	output=$("$@" 2>&1) || status=$?
	((status == 0)) || printf '%s\n' "$output" >&2
	return "$status"
}

# The optimised build that the demo and the benchmarks use.
configure_release() {
	[[ -f build-release/build.ninja ]] || quietly meson setup build-release
}

# private_network COMMAND...: runs it in a new network namespace, which it may administer.
private_network() {
	# shellcheck disable=SC2016
	local start=(sh -c 'ip link set lo up && exec "$@"' sh "$@")
	local caps=+net_admin,+net_raw,+net_bind_service,+sys_admin,+ipc_lock

	if unshare --net true 2>/dev/null; then
		unshare --net "${start[@]}"
	elif [[ -w /dev/net/tun ]] && unshare --net --map-root-user ip link set lo up 2>/dev/null; then
		unshare --net --map-root-user "${start[@]}"
	elif ((EUID == 0)); then
		die "cannot make a network namespace; in a container, add the capabilities" \
			"SYS_ADMIN and NET_ADMIN and the device /dev/net/tun"
	else
		say "user namespaces or /dev/net/tun are closed to you here, so using sudo"
		# Back to the caller's identity, so that nothing is left behind that root owns.
		[[ -w /dev/net/tun ]] || caps+=,+dac_override
		as_root "make a network namespace" unshare --net \
			setpriv --reuid "$EUID" --regid "$(id -g)" --init-groups \
			--inh-caps "$caps" --ambient-caps "$caps" \
			env "HOME=$HOME" "PATH=$PATH" PYTHONDONTWRITEBYTECODE=1 \
			${MR_TEST_SEED:+"MR_TEST_SEED=$MR_TEST_SEED"} "${start[@]}"
	fi
}

# prepare_driver SCRIPT ARGUMENT...: installs the packages that a Python script lists for these
# arguments when given --packages.
prepare_driver() {
	local argument listed packages

	for argument; do
		[[ $argument == -h || $argument == --help ]] && exec python3 "$1" --help
	done
	listed=$(python3 "$@" --packages)
	read -r -a packages <<<"$listed"
	need_packages "${packages[@]}"
}
