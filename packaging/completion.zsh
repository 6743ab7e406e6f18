#compdef vercd
# Completion of vercd in zsh. The program finds the choices.

local -a choices
choices=(${(f)"$(${~words[1]} --complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)"})

# Only the last part of a path or of --option=value is listed and replaced.
local before=$IPREFIX
compset -P 1 '--*='
compset -P '*/'
before=${(Q)${IPREFIX#"$before"}}
choices=("${(@)choices#"$before"}")

compadd -S '' -- ${(M)choices:#*/}
compadd -- ${choices:#*/}
(( compstate[nmatches] ))
