# bash completion for lockbpf. The options come from --help, so they are never out of date.
# shellcheck shell=bash

_lockbpf_offer() {
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "${COMP_WORDS[COMP_CWORD]#=}")
}

_lockbpf_files() {
    compopt -o filenames 2>/dev/null
    _lockbpf_offer "$@"
}

_lockbpf() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    local program=${COMP_WORDS[0]/#\~/$HOME} command=() help value i
    COMPREPLY=()

    for ((i = 1; i < COMP_CWORD; i++)); do
        [[ ${COMP_WORDS[i]} == -- ]] || continue
        if declare -F _command_offset >/dev/null; then
            _command_offset $((i + 1))
        else
            _lockbpf_files -c
        fi
        return
    done

    ((COMP_CWORD > 1)) && [[ ${COMP_WORDS[1]} != -* ]] && command=("${COMP_WORDS[1]}")
    help=$("$program" "${command[@]}" --help 2>/dev/null)
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $previous =~ ^--?[a-z-]+$ ]] &&
        value=$(sed -nE "s/^  (-., )?$previous(, --[a-z-]+)? ([A-Z]+).*/\3/p" <<<"$help")

    case $value in
    PID) _lockbpf_offer -W "$(cd /proc && echo [0-9]*)" ;;
    VIEW) _lockbpf_offer -W "waiters holders all" ;;
    SOURCE) _lockbpf_offer -W "auto sched futex procfs" ;;
    PATH) _lockbpf_files -d ;;
    FILE | BEFORE) _lockbpf_files -f ;;
    ?*) ;;
    *)
        if [[ ${command[0]} == report && $current != -* ]]; then
            _lockbpf_files -f
            return
        fi
        ((COMP_CWORD == 1)) && _lockbpf_offer -W "$(sed -nE 's/^ +lockbpf ([a-z]+) .*/\1/p' <<<"$help")"
        _lockbpf_offer -W "$(sed -nE 's/^  (-., )?(--[a-z-]+).*/\2/p' <<<"$help")"
        ;;
    esac
}

complete -F _lockbpf lockbpf
