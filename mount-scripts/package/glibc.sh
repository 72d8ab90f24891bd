#!/usr/bin/env bash
# glibc.sh BINARY [LIMIT]: prints the oldest glibc that can load BINARY, and fails if that is above LIMIT.
set -euo pipefail
export LC_ALL=C

binary=$1 limit=${2-}
# Packed relocations are named, not numbered.
versions=$(readelf --version-info --wide "$binary" |
  sed -n 's/GLIBC_ABI_DT_RELR/GLIBC_2.36/; s/.*Name: GLIBC_\([0-9][0-9.]*\).*/\1/p' | sort -uV)
if [[ -z $versions ]]; then
  echo "dist: $binary names no version of glibc" >&2
  exit 1
fi
needed=$(tail -1 <<<"$versions")

above_limit() { ! printf '%s\n' "$1" "$limit" | sort -CV; }
if [[ -n $limit ]] && above_limit "$needed"; then
  echo "dist: $binary needs glibc $needed, and may need $limit at most. These symbols are too new:" >&2
  for version in $versions; do
    if above_limit "$version"; then
      readelf --dyn-syms --wide "$binary" |
        awk -v version="GLIBC_$version" '{ split($8, part, "@") } part[2] == version { print "  " $8 }' >&2
    fi
  done
  exit 1
fi
echo "$needed"
