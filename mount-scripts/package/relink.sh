#!/usr/bin/env bash
# relink.sh PREFIX OUTPUT: links the command again, against the C library in the conda prefix PREFIX.
#
# RUSTFLAGS would compile every dependency a second time, and `cargo rustc`, which resolves features
# for one package, most of them. So this repeats `make build`'s command, and is rustc's wrapper in it.
set -euo pipefail

if [[ -v MEMLOOP_RELINK_PREFIX ]]; then
  if [[ ${CARGO_BIN_NAME-} == memloop ]]; then
    root=$MEMLOOP_RELINK_PREFIX/$(uname -m)-conda-linux-gnu/sysroot
    # Even with --sysroot, cc looks for start files and libraries in the machine's folders first.
    for flag in "--sysroot=$root" "-B$root/usr/lib64" "-L$root/usr/lib64" "-L$MEMLOOP_RELINK_PREFIX/lib"; do
      set -- "$@" "-Clink-arg=$flag"
    done
  fi
  exec "$@"
fi

self=$(realpath "$0") prefix=$(realpath "$1") output=$(realpath -m "$2")
cd "$(dirname "$self")/../.."
build=(cargo build --release --locked --bins --examples)
# This puts the ordinary binary back, without compiling it.
trap '"${build[@]}" --quiet' EXIT
# Under another profile, Cargo keeps the two binaries apart.
MEMLOOP_RELINK_PREFIX=$prefix RUSTC_WRAPPER=$self \
  "${build[@]}" --config 'profile.release.package.memloop.strip="symbols"'
install -D target/release/memloop "$output"
# Cargo would not notice another sysroot, so it must not reuse this link.
find target/release/deps -samefile target/release/memloop -delete
