# shellcheck shell=bash
# Completion for shardlens-cli. The options come from --help, so they cannot go stale.

_shardlens_cli() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} words help
    if ((COMP_CWORD == 1)); then
        words="inspect export universal check stats diff history zero_to_fp32 zero_to_torch serve --help --version"
    else
        help=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null)
        if [[ $current == -* ]]; then
            words=$(grep -oE '^ +(-.,)?--[a-z_-]+' <<<"$help" | grep -oE -- '--.*')
        else
            words=$(awk -v option="$previous" '$1 == option && $2 ~ /\|/ { gsub(/\|/, " ", $2); print $2 }' <<<"$help")
        fi
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _shardlens_cli shardlens-cli
