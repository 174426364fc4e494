name: daemonguard
description: Judge DaemonSet manifests against a policy, with annotations and a job summary.

inputs:
  manifests:
    description: Files or folders, one a line. Render charts and overlays first.
    required: true
  policy:
    description: Policy files or folders, one a line. Without any, the default policy.
  snapshot:
    description: The files of one cluster, one a line.
  clusters:
    description: For several clusters, one NAME=FILE a line.
  old:
    description: Files or folders of the versions being replaced, one a line.
  args:
    description: Further arguments of `daemonguard check`, such as --prune, one a line.
  sarif:
    description: Set to true to write SARIF too.
    default: "false"

outputs:
  status:
    description: The exit status. 1 is a denial, and 2 an error.
    value: ${{ steps.check.outputs.status }}
  markdown:
    description: The path of the summary, which also fits a comment.
    value: ${{ steps.check.outputs.markdown }}
  sarif:
    description: The path of the SARIF file. Empty if nothing could be judged.
    value: ${{ steps.check.outputs.sarif }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.13"
        update-environment: false

    - id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        SOURCE: ${{ github.action_path }}
      run: |
        home=$(mktemp -d "$RUNNER_TEMP/daemonguard.XXXXXX")
        # setup-python was told to leave the job's environment alone, and on a self-hosted runner
        # its Python cannot find its own library without this.
        LD_LIBRARY_PATH=$(dirname "$PYTHON")/../lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
        export LD_LIBRARY_PATH
        # -I keeps the checked-out repository's modules from being imported.
        "$PYTHON" -I -m venv "$home"
        "$home/bin/pip" install --quiet --no-compile --no-deps -r "$SOURCE/requirements.txt" "$SOURCE"
        # Later steps get the command, and keep their own Python.
        mkdir "$home/path"
        printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' \
          "$LD_LIBRARY_PATH" "$home/bin/daemonguard" > "$home/path/daemonguard"
        chmod +x "$home/path/daemonguard"
        echo "$home/path" >> "$GITHUB_PATH"

    - id: check
      shell: bash
      env:
        MANIFESTS: ${{ inputs.manifests }}
        POLICY: ${{ inputs.policy }}
        SNAPSHOT: ${{ inputs.snapshot }}
        CLUSTERS: ${{ inputs.clusters }}
        OLD: ${{ inputs.old }}
        ARGS: ${{ inputs.args }}
        SARIF: ${{ inputs.sarif }}
      run: |
        words=()
        add() {
          while read -r line; do
            if [ -n "$line" ]; then words+=("$1$line"); fi
          done <<< "${2//$'\r'/}"
        }
        add --policy= "$POLICY"
        add --snapshot= "$SNAPSHOT"
        add --cluster= "$CLUSTERS"
        add --old= "$OLD"
        add "" "$ARGS"
        words+=(--)
        add "" "$MANIFESTS"

        # The exit status is held until the reports are written.
        status=0
        daemonguard check -o github "${words[@]}" || status=$?
        out=$(mktemp -d "$RUNNER_TEMP/daemonguard.XXXXXX")
        daemonguard check -o markdown "${words[@]}" > "$out/report.md" 2> /dev/null || true
        if [ ! -s "$out/report.md" ]; then
          echo "## daemonguard: nothing was checked; the job's log says why" > "$out/report.md"
        fi
        cat "$out/report.md" >> "$GITHUB_STEP_SUMMARY"
        printf 'status=%s\nmarkdown=%s\n' "$status" "$out/report.md" >> "$GITHUB_OUTPUT"
        if [ "$SARIF" = true ]; then
          daemonguard check -o sarif "${words[@]}" > "$out/report.sarif" 2> /dev/null || true
          if grep -q '"executionSuccessful": true' "$out/report.sarif"; then
            echo "sarif=$out/report.sarif" >> "$GITHUB_OUTPUT"
          fi
        fi
        exit "$status"
