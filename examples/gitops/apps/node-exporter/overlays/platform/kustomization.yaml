resources: [../../base]
namespace: monitoring
images:
  - {name: registry.example/node-exporter, newTag: "1.9"}
# With this, findings point at the base file.
buildMetadata: [originAnnotations]
