"""The shell script that turns the files in a run's clone into a git tree, for `SandboxedGit` to run."""

TREE_SCRIPT = r"""
clone=$1 base=$2 setup=$3 here=$PWD own=$PWD/own tab=$(printf '\t')
cat >source-tips
head=$(git --git-dir="$clone/.git" rev-parse --quiet --verify 'HEAD^{commit}' 2>/dev/null) || head=
{
    git --git-dir="$clone/.git" for-each-ref --format='%(objectname)' refs/heads || true
    sed -n 's/.*[[:space:]]checkout: moving from \([0-9a-f]\{40\}\) to .*/\1/p' "$clone/.git/logs/HEAD" || true
} >own-tips 2>/dev/null
# From here on git works in a repository of its own, so it reads none of the run's settings, hooks or locks.
git init --quiet --bare --template= "$own"
export GIT_DIR="$own" GIT_WORK_TREE="$clone"
if [ -d "$clone/.git/objects" ]; then echo "$clone/.git/objects" >"$own/objects/info/alternates"; fi
git config core.quotePath false
git config lfs.storage "$clone/.git/lfs"
mkdir "$own/info"
for file in index shallow info/exclude; do
    if [ -f "$clone/.git/$file" ]; then cp -p "$clone/.git/$file" "$own/$file"; fi
done
if [ -n "$setup" ]; then
    if [ -d "$setup/objects" ]; then echo "$setup/objects" >>"$own/objects/info/alternates"; fi
    # The files that were hidden from the run's own git are compared like any others, since it may have changed them.
    touch "$own/info/exclude"
    { sed '/^# Written by setup$/,/^# End of setup$/d' "$own/info/exclude"; echo; cat "$setup/ignored"; } >exclude
    mv exclude "$own/info/exclude"
fi
cd "$clone"
if [ ! -f "$own/index" ] || ! git ls-files >/dev/null 2>&1; then
    rm -f "$own/index"
    git read-tree "${head:-$base}" 2>/dev/null || true
fi

# A merge moves a submodule's pointer and not its files, and `add` would move it back. Note those that nobody has moved.
git ls-files --stage | grep ^160000 | while IFS="$tab" read -r entry path; do
    if ids=$(git --git-dir="./$path/.git" rev-parse HEAD refs/source/start 2>/dev/null) &&
        [ "$(echo "$ids" | uniq | grep -c '')" = 1 ]
    then printf '%s\t%s\n' "$entry" "$path"; fi
done >"$here/unmoved"

# Git would keep only a pointer to a repository that the run made. It takes the folder for a plain one once the index
# has a file there, so each gets one that `add` then finds missing. Submodules stay pointers.
git add --update --ignore-errors 2>/dev/null || true
{
    git ls-tree -r "$base" | grep ^160000 | cut -f2
    git config --file .gitmodules --get-regexp '\.path$' | sed 's/^submodule\..*\.path //'
} >"$here/submodules" 2>/dev/null
git ls-files --stage | grep ^160000 | cut -f2 | grep -vxFf "$here/submodules" |
    sed "s/^/0 $base$tab/" | git update-index --index-info
last=
while nested=$(git ls-files --others --exclude-standard | grep -E '/"?$') && [ "$nested" != "$last" ]; do
    last=$nested
    printf '%s\n' "$nested" | sed -E "s|/(\"?)\$|/.remit-placeholder\1|; s|^|100644 $base$tab|" |
        git update-index --index-info
done
git -c core.fsmonitor=false -c advice.addEmbeddedRepo=false add --all --ignore-errors || [ $? = 1 ]
git update-index --index-info <"$here/unmoved"

# Attributes can have `add` change the line ends of a file that nobody touched.
git diff-index --cached --diff-filter=M "${head:-$base}" 2>/dev/null | grep '^:100... 100' >"$here/changed" || true
cut -f2 "$here/changed" | git hash-object --no-filters --stdin-paths 2>/dev/null | paste -d' ' - "$here/changed" |
    sed -n 's/^\([0-9a-f]\{40\}\) :[0-7]* \([0-7]*\) \1 [0-9a-f]* M/\2 \1/p' | git update-index --index-info

tree=$(git write-tree)

# Print a fingerprint and a path for each submodule that holds what its source does not: changed files, or commits.
list_changed_submodules() {
    sort -u "$here/submodules" | while IFS= read -r path; do
        if [ -z "$(git ls-files --stage -- ":(literal)$path" | grep ^160000)" ]; then continue
        elif [ -e "./$path/.git" ]; then (
            unset GIT_DIR GIT_WORK_TREE
            cd "./$path"
            git rev-list -n 1 HEAD --not --remotes --glob=refs/source
            git status --porcelain --untracked-files=all --ignore-submodules=none
            git diff HEAD --no-ext-diff --no-textconv --ignore-submodules=none
        ) || echo unreadable
        else ls -A "./$path" || true
        fi >"$here/state" 2>/dev/null </dev/null
        if [ -s "$here/state" ]; then printf '%s %s\n' "$(git hash-object --no-filters "$here/state")" "$path"; fi
    done
}
"""
"""The start of a script. It sets `$head` to the commit that is checked out, if any, and `$tree` to the files' tree.

Its arguments are the clone, the commit at which the run began, and the folder of a `SetupRecord` or else nothing. It
leaves git working in the repository `$own`, and the paths of submodules in the file `$here/submodules`.
"""
