# Completion for consan-emu in bash, or in zsh after bashcompinit. It asks the command's own --help.
_consan_emu() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} command=() words="" i
  for ((i = 1; i < COMP_CWORD; i++)); do
    [[ ${COMP_WORDS[i]} == -- ]] || continue
    ((i + 1 == COMP_CWORD)) && mapfile -t COMPREPLY < <(compgen -c -- "$word")
    return 0
  done
  ((COMP_CWORD > 1)) && [[ ${COMP_WORDS[1]} =~ ^[a-z]+$ ]] && command=("${COMP_WORDS[1]}")
  local help
  help=$("${COMP_WORDS[0]}" "${command[@]}" --help 2>/dev/null)
  if [[ $before == --target || $before == isa ]]; then
    words=$("${COMP_WORDS[0]}" isa none 2>&1 | grep -oE 'gfx[0-9a-z-]+')
  elif [[ $word == -* ]]; then
    words=$(sed -nE 's/^  (-[a-z-]+).*/\1/p' <<<"$help")
  elif [[ $before == --* ]]; then
    # An option's choices stand on the line below it.
    words=$(grep -A1 -e "^  $before " <<<"$help" | sed -nE '2s/^ {8,}//p' | tr -d ,)
  elif ((COMP_CWORD == 1)); then
    words=$(sed -nE '/^Usage/,/^$/s/^  consan-emu ([a-z]+) .*/\1/p' <<<"$help")
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word"; compgen -f -- "$word")
    compopt -o filenames 2>/dev/null
    return 0
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _consan_emu consan-emu
