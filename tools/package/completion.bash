# shellcheck shell=bash
# Completes kerntape in bash. The commands and flags are filled in from its help.

_kerntape_offer() {
    mapfile -t COMPREPLY < <(compgen "$@")
}

_kerntape_offer_paths() {
    compopt -o filenames 2>/dev/null
    _kerntape_offer "$@"
}

# Takes what the flag takes, and the word so far.
_kerntape_offer_value() {
    local choices=${1#* } last=${2##*,}
    case ${1%% *} in
    file) _kerntape_offer_paths -f -- "$2" ;;
    folder) _kerntape_offer_paths -d -- "$2" ;;
    one) _kerntape_offer -W "$choices" -- "$2" ;;
    list) _kerntape_offer -P "${2%"$last"}" -W "$choices" -- "$last" ;;
    esac
}

_kerntape() {
    local names='@NAMES@' current=$2 operand verbs
    local -A values
    COMPREPLY=()
    if ((COMP_CWORD == 1)); then
        _kerntape_offer -W "$names help --help --version" -- "$current"
        return
    fi
    case ${COMP_WORDS[1]} in
    # @CASES@
    help) operand=verb verbs=$names ;;
    *) return ;;
    esac

    # bash makes three words of --flag=value.
    local place word awaited='' flags_ended='' first_operand=0
    for ((place = 2; place < COMP_CWORD; place++)); do
        word=${COMP_WORDS[place]}
        if [[ $awaited ]]; then
            [[ $word == = ]] || awaited=
        elif [[ ! $flags_ended && $word == -- ]]; then
            flags_ended=1
        elif [[ ! $flags_ended && $word == -?* ]]; then
            [[ ${values[$word]:-none} == none* ]] || awaited=${values[$word]}
        else
            ((first_operand)) || first_operand=$place
            [[ $operand != job ]] || flags_ended=1
        fi
    done

    if [[ $awaited ]]; then
        _kerntape_offer_value "$awaited" "${current#=}"
    elif [[ ! $flags_ended && $current == -* ]]; then
        _kerntape_offer -W "${!values[*]} --help" -- "$current"
    elif [[ $operand == job ]] && declare -F _command_offset >/dev/null; then
        _command_offset $((first_operand ? first_operand : COMP_CWORD))
    elif [[ $operand == job ]] && ((!first_operand)); then
        _kerntape_offer_paths -c -- "$current"
    elif [[ $operand == verb ]] && ((!first_operand)); then
        _kerntape_offer -W "$verbs" -- "$current"
    elif [[ $operand != none ]]; then
        _kerntape_offer_paths -f -- "$current"
    fi
}

complete -F _kerntape kerntape
