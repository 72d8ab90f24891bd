#!/usr/bin/env bash
# Builds each named commit from git's history, once, into target/released/COMMIT/.
set -euo pipefail
cd "$(dirname "$0")/.."

for commit in "$@"; do
  built=target/released/$commit
  [[ -d $built ]] && continue
  if ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
    echo "build-release: this clone lacks $commit, so upgrades from it are NOT TESTED;" \
      "run \`git fetch --unshallow\`" >&2
    continue
  fi
  work=$built.partial
  rm -rf "$work"
  mkdir -p "$work/source" "$work/built"
  git archive "$commit" | tar -x -C "$work/source"
  env -u CARGO_TARGET_DIR make -C "$work/source" build
  cp "$work"/source/target/{release/memloop,java/{adapter/memloop-hadoop,examples/memloop-examples}.jar} \
    "$work/built"
  mv "$work/built" "$built"
  rm -rf "$work"
done
