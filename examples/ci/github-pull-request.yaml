# Copy to .github/workflows/daemonguard.yaml, and write where you keep daemonguard in place of
# OWNER/daemonguard@COMMIT.
name: daemonguard
on: pull_request

permissions:
  contents: read
  pull-requests: write

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2
      # A pull request is checked out as a merge, whose first parent is the target branch.
      - run: git worktree add --detach .base HEAD^1
      - id: guard
        uses: OWNER/daemonguard@COMMIT
        with:
          manifests: deploy
          policy: policy
          snapshot: cluster.json
          old: .base/deploy
          args: --prune
      # A fork's token may not comment. Its report is in the job's summary.
      - if: ${{ !cancelled() && steps.guard.outputs.markdown && !github.event.pull_request.head.repo.fork }}
        shell: bash
        # Other workflows comment as the same bot, so a marker tells which comment is ours.
        run: |
          export MARKER='<!-- daemonguard -->'
          issues="repos/$GITHUB_REPOSITORY/issues"
          ours='.[] | select(.user.type == "Bot" and (.body | startswith(env.MARKER))) | .id'
          id=$(gh api --paginate "$issues/$NUMBER/comments" --jq "$ours" | tail -n 1)
          if [ -n "$id" ]; then
            request=(--method PATCH "$issues/comments/$id")
          else
            request=(--method POST "$issues/$NUMBER/comments")
          fi
          { echo "$MARKER"; cat "$REPORT"; } | gh api "${request[@]}" --field body=@- --silent
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
          REPORT: ${{ steps.guard.outputs.markdown }}
