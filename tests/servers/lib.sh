# shellcheck shell=bash
# shellcheck disable=SC2034 # The variables are read by the scripts that source this file.
# What the server files, tests/run, .ci/run and benches/run share.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/sqarrow
# Not in the cache: under root the databases run as nobody, who cannot enter root's home.
STATE=${SQARROW_TEST_STATE:-/var/tmp/sqarrow-$EUID}
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$CACHE/target}

TEST_SERVICES=(postgres postgres_versions pgbouncer mariadb mysql mysql57 hdfs python hive hbase kerberos s3 tls faults yarn trino odbc ftp)

# A command prefix. PostgreSQL refuses to run as root, and no database that can write files should.
UNPRIVILEGED=()
((EUID)) || UNPRIVILEGED=(setpriv --reuid=nobody --regid=nogroup --clear-groups env HOME=/nonexistent)

say() { echo "$*" >&2; }

die() {
    say "error: $*"
    exit 1
}

print_export() { printf 'export %s=%q\n' "$1" "$2"; }

# Shows a command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || die "$1 failed:"$'\n'"$(tail -n 40 <<<"$output")"
}

apt_install() {
    local package missing=() as_root=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    command -v apt-get >/dev/null || die "there is no apt-get here; these Debian packages are needed: ${missing[*]}"
    ((EUID == 0)) || as_root=(sudo)
    mkdir -p "$CACHE"
    (
        # Servers are set up side by side, and apt fails rather than waits.
        flock 8
        say "installing ${missing[*]}"
        quietly "${as_root[@]}" apt-get update
        quietly "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
            apt-get install --yes --no-install-recommends "${missing[@]}"
    ) 8>"$CACHE/apt.lock"
}

# For the features odbc and sqlserver.
need_driver_libraries() { apt_install unixodbc-dev libkrb5-dev libclang-dev libssl-dev pkg-config; }

# Some crates compile C, and Rust needs a linker.
need_c_toolchain() {
    { command -v cc && command -v c++ && command -v make; } >/dev/null || apt_install build-essential
}

# ensure_venv DIRECTORY REQUIREMENTS
ensure_venv() {
    local venv=$1 requirements=$2
    if venv_is_current "$venv" "$requirements"; then return; fi
    python3 -c 'import ensurepip' 2>/dev/null || apt_install python3 python3-venv
    say "installing Python packages into $venv"
    "$venv/bin/python" -c 'import pip' 2>/dev/null || quietly python3 -m venv --clear "$venv"
    quietly "$venv/bin/python" -m pip install --requirement "$requirements"
    cp "$requirements" "$venv/requirements.txt"
}

venv_is_current() { [[ -x $1/bin/python ]] && cmp -s "$2" "$1/requirements.txt"; }

# ensure_jars DIRECTORY POM: installs Java, and copies the POM's dependencies to the directory.
ensure_jars() {
    local jars=$1 pom=$2
    apt_install openjdk-17-jdk-headless
    if cmp -s "$pom" "$jars/pom.xml"; then return; fi
    command -v mvn >/dev/null || apt_install maven
    say "installing jars into $jars"
    rm -rf "$jars"
    mkdir -p "$CACHE"
    # Two Mavens that fetch the same file into one repository can spoil it.
    MAVEN_OPTS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC ${MAVEN_OPTS:-}" quietly flock "$CACHE/maven.lock" \
        mvn --batch-mode --file "$pom" -Dmaven.repo.local="$CACHE/maven" -DoutputDirectory="$jars" \
        org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
    cp "$pom" "$jars/pom.xml"
}

# conda_install PREFIX PACKAGE...: installs programs from conda-forge, once.
conda_install() {
    local prefix=$1
    shift
    if [[ -e $prefix/ready ]]; then return; fi
    command -v micromamba >/dev/null || die "$1 is installed with micromamba, which is not on PATH." \
        "It is a single program: see 'Micromamba Installation' in Mamba's documentation, then run this again."
    mkdir -p "$CACHE"
    (
        # Servers share the cache, and two may want the same programs.
        flock 7
        if [[ -e $prefix/ready ]]; then exit; fi
        say "installing $*"
        rm -rf "$prefix"
        # The servers' account must be able to read it.
        umask 022
        quietly micromamba create --yes --root-prefix "$CACHE/mamba" --prefix "$prefix" \
            --override-channels --channel conda-forge "$@"
        touch "$prefix/ready"
    ) 7>"$CACHE/mamba.lock"
}

# use_services NAME...: exports the servers' settings. Those that were not up are started, and stopped at exit.
use_services() {
    local name settings
    STARTED_SERVICES=()
    for name; do
        [[ $("$ROOT/tests/services" running "$name") ]] || STARTED_SERVICES+=("$name")
    done
    if ((${#STARTED_SERVICES[@]})); then trap '"$ROOT/tests/services" down "${STARTED_SERVICES[@]}"' EXIT; fi
    "$ROOT/tests/services" up "$@"
    settings=$("$ROOT/tests/services" env "$@")
    eval "$settings"
}

claim_state_dir() {
    [[ -e $STATE ]] || install -d -m 755 "$STATE"
    # Anyone may create a name in /var/tmp, and programs are run from this one.
    [[ -O $STATE && ! -L $STATE ]] || die "$STATE is not a directory of yours; set SQARROW_TEST_STATE to another path"
    (
        flock 8
        umask 077
        # Random, because every local user can reach loopback and the accounts can run programs.
        [[ -s $STATE/password ]] || od -An -N12 -tx1 /dev/urandom | tr -d ' \n' >"$STATE/password"
    ) 8>"$STATE/password.lock"
}

password() { cat "$STATE/password"; }

# Makes an empty directory for the databases' account.
fresh_server_dir() {
    rm -rf "$1"
    install -d -m 700 "$1"
    ((EUID)) || chown nobody:nogroup "$1"
}

# A pid alone may be reused. With the boot and the start time it names one process for good.
process_identity() {
    local stat fields
    stat=$(cat "/proc/$1/stat" 2>/dev/null) || return 1
    read -ra fields <<<"${stat##*) }"
    [[ ${fields[0]} != Z ]] && echo "$1 ${fields[19]} $(</proc/sys/kernel/random/boot_id)"
}

is_running() {
    local recorded
    recorded=$(cat "$STATE/$1.pid" 2>/dev/null) || return 1
    [[ -n $recorded && $(process_identity "${recorded%% *}") == "$recorded" ]]
}

port_is_open() { (: <>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

# start_process NAME PORT COMMAND...
start_process() {
    local name=$1 port=$2
    shift 2
    if port_is_open "$port"; then die "cannot start $name: another program listens on port $port"; fi
    say "starting $name on port $port"
    # Descriptor 9 is the caller's lock, which a server must not keep.
    setsid "$@" </dev/null >"$STATE/$name.log" 2>&1 9>&- &
    process_identity $! >"$STATE/$name.pid" || true
}

# await NAME PROBE...: waits until the probe succeeds.
await() {
    local name=$1 deadline=$((SECONDS + 300))
    shift
    until "$@" >/dev/null 2>&1; do
        if ! is_running "$name" || ((SECONDS > deadline)); then
            tail -n 20 "$STATE/$name.log" >&2
            die "$name did not start; see $STATE/$name.log. To discard its data, remove $STATE/$name"
        fi
        sleep 0.2
    done
}

# stop_process NAME [SIGNAL]
stop_process() {
    local name=$1 signal=${2:-TERM} pid deadline=$((SECONDS + 60))
    if is_running "$name"; then
        say "stopping $name"
        read -r pid _ <"$STATE/$name.pid"
        kill -s "$signal" "$pid" || true
        while is_running "$name"; do
            ((SECONDS < deadline)) || kill -s KILL "$pid" || true
            sleep 0.1
        done
    fi
    rm -f "$STATE/$name.pid"
}
