#!/usr/bin/env bash
# Makes store.sql.gz and export.jsonl.gz with the released commit. Needs PostgreSQL, pg_dump and Redis.
set -euo pipefail
released=a4c6993
here=$(cd "$(dirname "$0")" && pwd)
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT

git -C "$here/../.." archive $released | tar -x -C "$copy"
# record.ts runs inside the copy, so that it uses that commit's stand-ins too.
mkdir "$copy/test/released"
cp "$here/record.ts" "$here/settings.ts" "$copy/test/released"
cd "$copy"
npm ci
TZ=UTC npx tsx test/released/record.ts "$here"
