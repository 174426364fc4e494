# One policy for both clusters. docs/recipes/gitops.md follows a pull request through this folder.
version: 1

rules:
  - name: no-surprise-drops
    check: dropped-nodes

  - name: agents-everywhere
    check: coverage
    for: [monitoring/*, logging/*]
    nodes: linux
    min: 100%
