#!/bin/bash
# Copies to and from node-local disk. These run on every node at once.

# slurmc_copy FROM TO [RSYNC_OPTION...]: TO becomes a copy of FROM, file or folder. It leaves the
# modes and times of folders alone, which may be someone else's, and deletes nothing.
slurmc_copy() {
  local from to
  from=$(realpath -e -- "$1") && to=$(realpath -m -- "$2") || return 1 # or rsync may read host:path
  if [[ -d $from ]]; then from+=/ to+=/; fi
  mkdir -p "${to%/*}/" && rsync -rltO --copy-unsafe-links --chmod=Du+rwx "${@:3}" "$from" "$to"
}

slurmc_stage_in() {
  slurmc_copy "$1" "$LOCAL_DIR/$2" || slurmc_die 5 "could not copy $1 to $LOCAL_DIR/$2"
}

# slurmc_stage_out FROM TO RSYNC_OPTION: tries twice, since nodes race to make the same link.
slurmc_stage_out() {
  local from=$LOCAL_DIR/$1
  if [[ ! -e $from ]]; then
    [[ $3 == --checksum ]] || slurmc_log "nothing to copy at $from"
  elif [[ $(realpath -m -- "$2")/ == "$(realpath -- "$LOCAL_DIR")"/* ]] ||
    ! { slurmc_copy "$from" "$2" "$3" || slurmc_copy "$from" "$2" --checksum; }; then
    slurmc_log "could not copy $from to $2"
    return 1
  fi
}

# slurmc_keep_conflicts FROM TO: saves this node's files that another node's have replaced at TO.
slurmc_keep_conflicts() {
  local from=$LOCAL_DIR/$1 to aside differing
  [[ -e $from ]] || return 0
  to=$(realpath -m -- "$2")
  aside=$to.conflicts/$SLURMD_NODENAME
  differing=$(slurmc_copy "$from" "$to" --no-times --checksum --dry-run --out-format=differs:%n) || return 1
  [[ $differing == *differs:* ]] || return 0 # rsync also names the sockets and pipes that it skips
  slurmc_log "another node has different files of the same name in $to: keeping these in $aside"
  if [[ -d $from ]]; then
    slurmc_copy "$from" "$aside" --no-times --checksum --compare-dest="$to"
  else
    slurmc_copy "$from" "$aside/${to##*/}"
  fi
}

# Marks the folder as this job's. One that is already there is refused, and is never removed.
slurmc_make_local() {
  [[ ! -e $LOCAL_DIR || -O $LOCAL_DIR.made ]] || slurmc_die 3 "$LOCAL_DIR is already there: remove it"
  if ! { mkdir -p "${LOCAL_DIR%/*}/" && : >"$LOCAL_DIR.made" && mkdir -p "$LOCAL_DIR"; }; then
    slurmc_die 3 "cannot make $LOCAL_DIR: set local_disk.dir to a disk that this node has"
  fi
}

slurmc_remove_local() {
  [[ -O $LOCAL_DIR.made ]] || return 0
  chmod -R u+rwX -- "$LOCAL_DIR" 2>/dev/null || true
  rm -rf -- "${LOCAL_DIR:?}" "$LOCAL_DIR.made"
}
