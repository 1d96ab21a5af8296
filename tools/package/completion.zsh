#compdef kerntape
# Completes kerntape in zsh. The commands and flags are filled in from its help.

_kerntape() {
    local -a names=(
@COMMANDS@
    )
    if ((CURRENT == 2)); then
        names+=('help:give the flags of a command')
        [[ $PREFIX != -* ]] || names=('--help:list the commands' '--version:give the version')
        _describe command names
        return
    fi
    shift words
    ((CURRENT--))
    case $words[1] in
@CASES@
    help) _describe command names ;;
    esac
}

_kerntape "$@"
