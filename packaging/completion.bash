#!/bin/bash
# Completion of vercd in bash. The program finds the choices, and quotes them.
_vercd() {
    local ending
    COMPREPLY=()
    while IFS= read -r ending; do
        COMPREPLY+=("$2$ending")
    done < <("${1/#\~\//$HOME/}" --complete-line "${COMP_LINE:0:COMP_POINT}" 2>/dev/null)
    if [[ ${COMPREPLY[0]-} == */ ]]; then
        compopt -o nospace
    fi
}
complete -F _vercd vercd
