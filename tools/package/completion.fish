# Completes kerntape in fish. The commands and flags are filled in from its help.

# Whether this is the command that has been given; without an argument, whether none has been.
function __kerntape_is
    set -l words (commandline -opc)
    test "$words[2]" = "$argv"
end

# Prints the finished words of the job's own command line. Fails if that has not begun.
function __kerntape_job_words
    set -l words (commandline -opc)[3..]
    while string match -qr -- '^-' "$words[1]"
        set -l word $words[1]
        set -e words[1]
        if test $word = --
            string join -- \n $words
            return 0
        end
        string match -qr -- '=|^-[^-].' $word; or set -e words[1] # the flag's value
    end
    set -q words[1]; and printf '%s\n' $words
end

# The same, for a condition.
function __kerntape_in_job
    __kerntape_job_words >/dev/null
end

function __kerntape_job
    if not __kerntape_in_job; and string match -q -- '-*' (commandline -ct)
        return
    end
    set -l words (__kerntape_job_words | string escape) (commandline -ct)
    complete --do-complete="$words"
end

# Offers its arguments after the last comma.
function __kerntape_list
    set -l before (commandline -ct | string replace -r -- '^--[^=]*=' '' | string replace -r '[^,]*$' '')
    printf '%s\n' "$before"$argv
end

complete -c kerntape -f
complete -c kerntape -l help -d 'show help' -n 'not __kerntape_in_job'
complete -c kerntape -n __kerntape_is -l version -d 'give the version'
complete -c kerntape -n __kerntape_is -a help -d 'give the flags of a command'
@LINES@
