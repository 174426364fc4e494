# Copy to .pre-commit-config.yaml. Set repo to where you keep daemonguard, and rev to a commit.
repos:
  - repo: https://git.example.com/platform/daemonguard
    rev: COMMIT
    hooks:
      - id: daemonguard
        args: [--policy=policy, --snapshot=cluster.json]
      - id: daemonguard-test
        args: [policy]
        files: ^(policy/|cluster\.json$)
