#compdef framejet
# Completion for framejet in zsh. The command says what may follow.

_framejet() {
  local -a lines
  lines=(${(f)"$(${(Q)words[1]/#\~\//$HOME/} __complete "${(@)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
  if [[ $lines[1] == files ]]; then
    compset -P '[^/]#='
    _files
  else
    lines=(${${lines%$'\t'}/$'\t'/:})
    _describe framejet lines
  fi
}

# The file is the function's body when it comes from $fpath, and a script when it is sourced.
if [[ $funcstack[1] == _framejet ]]; then
  _framejet "$@"
else
  compdef _framejet framejet
fi
