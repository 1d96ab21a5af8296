# shellcheck shell=bash disable=SC2034
# Reads the command's help, so that its manual page and completions declare nothing again. The script
# that sources this sets `kerntape` to the words that run the command.

declare -a kerntape

# Prints "NAME PURPOSE" for each command.
list_commands() {
    "${kerntape[@]}" --help | sed -n '/^Commands:$/,/^$/s/^  //p' | grep .
}

# Sets examples, usage, operands, details and the array flag_lines.
read_help() {
    local text shape=$'^(.*)\n\nUsage: (kerntape [^ \n]+ \\[FLAGS] ?([^\n]*))\n\n(.*)\n\nFlags:\n?(.*)$'
    text=$("${kerntape[@]}" help "$1")
    [[ $text =~ $shape ]] || misread "$text"
    examples=${BASH_REMATCH[1]} usage=${BASH_REMATCH[2]} operands=${BASH_REMATCH[3]}
    details=${BASH_REMATCH[4]}
    mapfile -t flag_lines < <(printf %s "${BASH_REMATCH[5]}")
}

# Sets letter, flag, placeholder and meaning. The first and third may be empty.
read_flag() {
    local shape='^  (-(.), )?--([a-z-]+)( ([A-Z][^ ]*))? +(.+)$'
    [[ $1 =~ $shape ]] || misread "$1"
    letter=${BASH_REMATCH[2]} flag=${BASH_REMATCH[3]} placeholder=${BASH_REMATCH[5]}
    meaning=${BASH_REMATCH[6]}
}

misread() {
    printf '%s: this help has an unknown shape:\n%s\n' "${0##*/}" "$1" >&2
    exit 2
}
