# Add to .gitlab-ci.yml, and set the CI/CD variable DAEMONGUARD_SOURCE to where you keep
# daemonguard, as git+https://HOST/PATH@COMMIT.
daemonguard:
  image: python:3.13
  # A merge request shows the findings that the target branch's report lacks, so run on both.
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  before_script:
    - pip install --quiet "$DAEMONGUARD_SOURCE"
  script:
    - daemonguard test policy
    - |
      check() { daemonguard check deploy --policy policy --snapshot cluster.json "$@"; }
      check -o gitlab > code-quality.json 2> /dev/null || true
      # A bad policy or snapshot leaves an empty file, which is no report.
      [ -s code-quality.json ] || rm code-quality.json
      check
  artifacts:
    when: always
    reports:
      codequality: code-quality.json
