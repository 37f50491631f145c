#!/bin/sh
# Starts Redis for motewatch: start.sh FOLDER [OPTION...]
# FOLDER holds the passwords, in the files aggregator and site-NAME. With tls.crt and tls.key, port 6380 opens too.
set -eu
folder=$1
shift

user() { # NAME FILE RULES
  grep -q . "$2" || { echo "$2 holds no password, so $1 cannot log in." >&2 && return; }
  echo "user $1 on #$(tr -d '\r\n' <"$2" | sha256sum | cut -d' ' -f1) +ping +hello +select +client|setinfo $3"
}

{
  # Nobody can be this user, but the append-only file is replayed with its rights.
  echo "user default off resetpass ~* +@all"
  user aggregator "$folder/aggregator" "~motewatch:* +@stream +scan +time +info"
  for file in "$folder"/site-*; do
    site=${file#"$folder"/site-}
    [ ! -e "$file" ] || user "$site" "$file" "~motewatch:$site:* +xadd +xread +xlen +xrevrange"
  done
} >/tmp/users.acl

if [ -e "$folder/tls.crt" ]; then
  set -- --tls-port 6380 --tls-cert-file "$folder/tls.crt" --tls-key-file "$folder/tls.key" --tls-auth-clients no "$@"
fi
exec redis-server "$(dirname "$0")/redis.conf" --aclfile /tmp/users.acl "$@"
