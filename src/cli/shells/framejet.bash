# Completion for framejet in bash. The command says what may follow.

_framejet() {
  local word words=() lines
  # bash makes a word of the sign in --option=value, and completes only what follows it.
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [[ $word == = ]] || words+=("$word")
  done
  mapfile -t lines < <("${1/#\~\//$HOME/}" __complete "${words[@]}" "$2" 2>/dev/null)
  if [[ ${lines[0]-} == files ]]; then
    compopt -o default
    COMPREPLY=()
  else
    COMPREPLY=("${lines[@]%%$'\t'*}")
  fi
}

complete -F _framejet framejet
