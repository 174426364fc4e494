# One policy for both clusters. docs/recipes/gitops.md follows a pull request through this folder.
version: 1

# Judge the NodePools too, whether or not they have nodes today.
discoverPools: true

rules:
  - name: no-surprise-drops
    check: dropped-nodes

  - name: agents-everywhere
    check: coverage
    for: [monitoring/*, logging/*]
    nodes: linux
    min: 100%
