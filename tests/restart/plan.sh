# shellcheck shell=bash
# Sourced by programs that act on a plan. It has a word for each launch, with commas between them,
# and each letter is one action:
#   k  write, and go on once ftrun has kept a set     x  die
#   n  write, and go on once ftrun has left one out   t  die in the middle of a write
#   w  write                                          s  wait to be ended
# The program defines `advance`, which sets `path` and `step` for its next write.
path='' step=0 turn=0

read_step() { cat "$1" 2>/dev/null || echo 0; }
count() { tac events | sed '/"event":"launch"/q' | grep -c "$1"; }
await() { until (($(count "$1") > $2)); do sleep 0.02; done; }

# The files' times lie ten seconds apart, however long ftrun takes.
write() {
    advance
    echo "$step" >"${path%/*}/draft"
    touch -d "@$((1700000000 + 1000 * FTCKPT_ATTEMPT + 10 * turn++)).5" "${path%/*}/draft"
    mv "${path%/*}/draft" "$path"
}

follow_plan() {
    local plans plan at kept
    IFS=, read -ra plans <<<"$1"
    plan=${plans[FTCKPT_ATTEMPT]}
    [ -z "$plan" ] || await '"event":"\(ready\|recovery\)"' 0
    for ((at = 0; at < ${#plan}; at++)); do
        kept=$(count '"event":"checkpoint"')
        case ${plan:at:1} in
        k) write && await '"event":"checkpoint"' "$kept" ;;
        n) write && await 'may be only the first part' 0 ;;
        w) write ;;
        x) kill -KILL $$ ;;
        t) advance && exec 3>"$path" && kill -KILL $$ ;;
        s) await never 0 ;;
        esac
    done
}
