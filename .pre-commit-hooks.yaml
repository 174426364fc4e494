- id: daemonguard
  name: daemonguard
  description: Judge DaemonSet manifests against a policy. Give --policy and --snapshot in args.
  # -P, or a folder called webhook in the user's repository would be imported instead of ours.
  entry: python -P -m webhook.cli.pre_commit
  language: python
  types: [yaml]
  # A chart's templates are not YAML until they are rendered.
  exclude: (^|/)templates/
  # DaemonSets that are applied together are judged together.
  require_serial: true

- id: daemonguard-test
  name: daemonguard test
  description: Run policy tests. Give their folder in args.
  entry: daemonguard test
  language: python
  types_or: [yaml, json]
  pass_filenames: false
