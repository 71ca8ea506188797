apiVersion: v2
name: old
description: Stands in for a default install of ingress-nginx 1.15, with the same names, rights and pod spec
version: 0.0.0
