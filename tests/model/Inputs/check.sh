#!/usr/bin/env bash
# usage: check.sh MODEL DIRECTORY EXPECTED_ERROR [SPIN_OPTION...]
# An empty EXPECTED_ERROR means that there must be none. Spin's verifier exits with 0 either way.
set -euo pipefail

model=$1 directory=$2 expected=$3
mkdir -p "$directory"
cd "$directory"
# Spin reads the copy, so that `spin -t -p` here replays a counterexample.
cp "$model" model.pml
spin "${@:4}" -a model.pml
gcc -w -DSAFETY -DNOFAIR pan.c -o pan
./pan -n -w22 -m100000 | tee report

if [[ -n $expected ]]; then
  grep -Eq "^pan:1: .*$expected" report
else
  grep -q 'errors: 0$' report && ! grep -Eq 'not completed|too small|out of memory' report
fi
