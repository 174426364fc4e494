apiVersion: v2
name: log-shipper
version: 1.0.0
