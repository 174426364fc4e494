image: registry.example/log-shipper:2.4
