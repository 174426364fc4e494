# Copy to .github/workflows/daemonguard.yaml, and set the repository variable DAEMONGUARD_SOURCE
# to where you keep daemonguard, as git+https://HOST/PATH@COMMIT.
name: daemonguard
on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read
  security-events: write

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "$SOURCE"
        env:
          SOURCE: ${{ vars.DAEMONGUARD_SOURCE }}
      - run: daemonguard test policy
      - id: check
        run: daemonguard check deploy --policy policy --snapshot cluster.json -o sarif > daemonguard.sarif
      # A denial fails the step above, and is what most needs showing.
      - if: ${{ !cancelled() && steps.check.outcome != 'skipped' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: daemonguard.sarif
