# Copy to .github/workflows/daemonguard.yaml, and set the repository variable DAEMONGUARD_SOURCE
# to where you keep daemonguard, as git+https://HOST/PATH@COMMIT.
name: daemonguard
on:
  pull_request:
  push:
    branches: [main]

permissions:
  actions: read
  contents: read
  security-events: write

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install "$SOURCE"
        env:
          SOURCE: ${{ vars.DAEMONGUARD_SOURCE }}
      - run: daemonguard test policy
      - id: check
        run: |
          status=0
          daemonguard check deploy --policy policy --snapshot cluster.json -o sarif > daemonguard.sarif || status=$?
          # After a bad policy or snapshot there is nothing to upload.
          if grep -q '"executionSuccessful": true' daemonguard.sarif; then
            echo judged=true >> "$GITHUB_OUTPUT"
          fi
          exit "$status"
      # A denial fails the step above, and is what most needs showing.
      - if: ${{ !cancelled() && steps.check.outputs.judged }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: daemonguard.sarif
