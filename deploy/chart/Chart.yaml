apiVersion: v2
name: narthex
description: An ingress controller and proxy that serves ingress-nginx's manifests unchanged
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.24.0-0"
