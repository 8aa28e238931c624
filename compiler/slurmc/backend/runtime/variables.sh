#!/bin/bash
# Checking and changing variables.

slurmc_unset() { slurmc_die 2 "$1 has no value: export it before sbatch, or set it in the spec"; }

# The same inside a step, where a launcher would hide the status and a retry cannot help.
slurmc_unset_in_step() {
  : >"$SLURMC_SCRATCH.final"
  (set -C && echo 2 >"$SLURMC_FAILURE") 2>/dev/null || true
  slurmc_unset "$1"
}

# slurmc_number NAME [LEAST]: bash's arithmetic would run a command hidden in anything else.
slurmc_number() {
  if ! [[ ${!1:-} =~ ^(0|[1-9][0-9]{0,9})$ ]] || ((${!1} < ${2:-1})); then
    slurmc_die 2 "$1 must be a whole number from ${2:-1} up, with no 0 in front, not '${!1:-}'"
  fi
}

slurmc_holds() { ! [[ -z $1 || ${1,,} =~ ^(0|false|no|off)$ ]]; }

# Makes the variable NAME `true` or empty.
slurmc_bool() {
  case ${!1,,} in
    1 | true | yes | on) export "$1=true" ;;
    "" | 0 | false | no | off) export "$1=" ;;
    *) slurmc_die 2 "$1 must be true or false" ;;
  esac
}

slurmc_prepend() { [[ -z $2 ]] || export "$1=$2${!1:+:${!1}}"; }

slurmc_append() { [[ -z $2 ]] || export "$1=${!1:+${!1}:}$2"; }

# slurmc_split NAME TEXT: fills SLURMC_WORDS_<NAME> by shell quoting rules, and expands nothing.
slurmc_split() {
  local -n words=SLURMC_WORDS_$1
  local word='' open='' started='' char i
  words=()
  for ((i = 0; i < ${#2}; i++)); do
    char=${2:i:1}
    if [[ $char == "$open" ]]; then
      open=
    elif [[ $char == \\ && (-z $open || ($open == \" && ${2:i+1:1} == [\$\`\"\\$'\n'])) ]]; then
      i=$((i + 1)) && char=${2:i:1}
      [[ $char ]] || open=backslash
      [[ $char == $'\n' ]] || word+=$char started=1
    elif [[ -z $open && $char == [\'\"] ]]; then
      open=$char started=1
    elif [[ $open || $char != [$' \t\n'] ]]; then
      word+=$char started=1
    elif [[ $started ]]; then
      words+=("$word") word='' started=''
    fi
  done
  [[ -z $open ]] || slurmc_die 2 "$1 ends inside a quote, or in a backslash"
  [[ -z $started ]] || words+=("$word")
}

# slurmc_record_env FILE SECRET...: masks names that look secret, and values that hold a named secret.
slurmc_record_env() {
  local _name _value _secret
  for _name in $(compgen -e); do
    _value=${!_name-}
    [[ ! ${_name^^} =~ TOKEN|KEY|SECRET|PASSWORD ]] || _value=MASKED
    for _secret in "${@:2}"; do
      [[ -z ${!_secret:-} || $_value != *"${!_secret}"* ]] || _value=MASKED
    done
    printf '%s=%q\n' "$_name" "$_value"
  done >"$1"
}
